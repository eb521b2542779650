package signature_test

import (
	"fmt"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
)

// describe writes a signature on one line: the inputs, the outputs, the kinds, the lists and the reach.
func describe(s *signature.Signature) string {
	var inputs, outputs, kinds, lists []string
	for _, in := range s.Inputs {
		inputs = append(inputs, describeInput(in))
	}
	for _, out := range s.Outputs {
		outputs = append(outputs, describeRows(out.Rows))
	}
	for _, kind := range s.Kinds {
		kinds = append(kinds, fmt.Sprintf("%q%s", kind.Name, describeFixed(kind.Fixed)))
	}
	if s.FixedGraphs >= 0 {
		kinds = append(kinds, "graphs"+describeFixed(s.FixedGraphs))
	}

	reach := s.Reach()
	for i, r := range s.Relations {
		lists = append(lists, fmt.Sprintf("%s:%d>%d%s%v", r.Name, r.Src, r.Dst, describeFixed(r.Fixed), reach.Hops[i]))
	}
	for _, r := range s.Pairs {
		lists = append(lists, fmt.Sprintf("%s:%d?%d%s", r.Name, r.Src, r.Dst, describeFixed(r.Fixed)))
	}
	lists = append(lists, fmt.Sprint("layers=", reach.Layers))
	if !reach.IsLocal {
		lists = append(lists, "global")
	}
	join := func(words []string) string { return strings.Join(words, " ") }
	return fmt.Sprintf("%s -> %s | %s | %s", join(inputs), join(outputs), join(kinds), join(lists))
}

func describeInput(in signature.Input) string {
	roles := map[signature.Role]string{
		signature.List: "list/", signature.Sources: "src/", signature.Destinations: "dst/",
		signature.Owners: "owners/", signature.Offsets: "offsets/", signature.Count: "count/",
	}
	text := in.Argument
	if in.Key != nil {
		text += "[" + strings.Join(in.Key, ",") + "]"
	}
	text += ":" + roles[in.Role] + describeRows(in.Rows)
	if in.TableRows > 0 {
		text += fmt.Sprint("<", in.TableRows)
	}
	if !in.IsUsed {
		text += "(unused)"
	}
	return text
}

func describeRows(rows signature.Rows) string {
	if rows.Place == signature.Shared || rows.Place == signature.Graphs {
		return rows.Place.String()
	}
	return fmt.Sprintf("%v%d", rows.Place, rows.Of)
}

func describeFixed(count int) string {
	if count < 0 {
		return ""
	}
	return fmt.Sprint("=", count)
}
