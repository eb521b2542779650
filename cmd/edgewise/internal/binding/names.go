package binding

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/ndarray"
)

// This file knows what users call a model's inputs. One from a dict goes by its key: user, rates, or user.age.

// An Assignment is one NAME=FILE.
type Assignment struct{ Name, File string }

// otherNames lists what the files of PyG's usual inputs are also called.
var otherNames = map[string][]string{
	"edge_attr":   {"edge_features", "edge_feat"},
	"edge_weight": {"edge_weights", "weights", "weight"},
	"edge_type":   {"edge_types"},
}

// numbersName matches an input that gets the nodes' own numbers if the data have no such column.
// The program cannot tell that from a category, which is looked up in the same way.
var numbersName = regexp.MustCompile(`^(nodes|(\w+_)?(n?ids?|idx|index|indices))$`)

// field returns the name of an input within its kind or its relation: x for x_dict["user"].
func field(in signature.Input) string {
	if in.Key == nil {
		return dataset.Normal(in.Name)
	}
	return strings.TrimSuffix(dataset.Normal(in.Argument), "_dict")
}

// keyNames returns the ways to write an input's key, with the shortest first.
func keyNames(in signature.Input) []string {
	const partsOfRelation = 3
	switch len(in.Key) {
	case 0:
		return nil
	case partsOfRelation:
		return []string{in.Key[1], strings.Join(in.Key, "__")}
	}
	return []string{strings.Join(in.Key, ".")}
}

// mainNames returns the bare key, for the features of a kind and for the edges of a relation.
func (b *Binding) mainNames(i int) []string {
	in := b.Inputs[i]
	isEdges := in.Role == signature.List && in.Rows.Place == signature.Edges
	if isEdges || in.Rows.Place == signature.Nodes && b.takesFeatures(i) {
		return keyNames(in)
	}
	return nil
}

// spellings returns the names of an input, with the name to show first. Several inputs may share a name.
func (b *Binding) spellings(i int) (names []string) {
	in := b.Inputs[i]
	if in.Key == nil {
		return []string{in.Name}
	}
	names = b.mainNames(i)
	for _, key := range keyNames(in) {
		names = append(names, key+"."+field(in), field(in)+"."+key, in.Argument+"."+key)
	}
	return slices.Concat(names, keyNames(in), []string{field(in), in.Name})
}

// HeadingOf returns a name under which an input finds its column in the table of its kind or its relation.
// A kind without a key may be called after its features, and a column with the kind's name would pass for its ids.
func (b *Binding) HeadingOf(input int) string {
	in := b.Inputs[input]
	if in.Rows.Place != signature.Nodes || in.Key != nil || !b.takesFeatures(input) {
		return field(in)
	}
	other := slices.IndexFunc(dataset.FeatureNames, func(name string) bool { return name != field(in) })
	return dataset.FeatureNames[other]
}

// inputsCalled returns the inputs that a name may mean. A main name hides the same spelling of other inputs.
func (b *Binding) inputsCalled(name string) (found []int) {
	for _, matches := range []func(i int) bool{
		func(i int) bool { return b.Inputs[i].Name == name },
		func(i int) bool { return slices.Contains(b.mainNames(i), name) },
		func(i int) bool { return slices.Contains(normal(b.mainNames(i)), dataset.Normal(name)) },
		func(i int) bool { return slices.Contains(normal(b.spellings(i)), dataset.Normal(name)) },
	} {
		for i := range b.Inputs {
			if matches(i) {
				found = append(found, i)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func normal(names []string) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = dataset.Normal(name)
	}
	return all
}

// ownNames returns the spellings that mean no other input.
func (b *Binding) ownNames(i int) []string {
	return slices.DeleteFunc(b.spellings(i), func(name string) bool {
		return !slices.Equal(b.inputsCalled(name), []int{i})
	})
}

// NameOf returns the shortest name by which users can give an input.
func (b *Binding) NameOf(input int) string { return b.ownNames(input)[0] }

// Aliases returns the other names that an input may have within its kind or its relation.
func (b *Binding) Aliases(input int) []string { return b.spellings(input) }

// Names returns the name of each of a model's inputs.
func Names(s *signature.Signature) (names []string) {
	b := &Binding{Signature: s}
	for i := range s.Inputs {
		names = append(names, b.NameOf(i))
	}
	return names
}

func (b *Binding) assign(assignments []string) (others []Assignment, _ error) {
	b.given = make([]*dataset.Item, len(b.Inputs))
	for _, assignment := range assignments {
		name, file, _ := strings.Cut(assignment, "=")
		if file == "" {
			return nil, fmt.Errorf("--input is %q, want NAME=FILE", assignment)
		}
		switch found := b.inputsCalled(name); {
		case len(found) == 0:
			others = append(others, Assignment{name, file})
		case len(found) > 1:
			return nil, fmt.Errorf("--input %s may be %s or %s", name, b.NameOf(found[0]), b.NameOf(found[1]))
		case b.given[found[0]] != nil:
			return nil, fmt.Errorf("the input %s is given twice", name)
		default:
			b.given[found[0]] = dataset.ItemAt(name, file)
		}
	}
	return others, nil
}

// NoInput is the error for an assignment that nothing takes.
func (b *Binding) NoInput(a Assignment) error {
	return fmt.Errorf("there is no input %q; the model has %q", a.Name, Names(b.Signature))
}

// mayBeNodeNumbers reports whether an input gets the nodes' numbers if the data have nothing for it.
func mayBeNodeNumbers(in signature.Input) bool {
	isOnNodes := in.Role == signature.Column && in.Rows.Place == signature.Nodes
	isIndex := isOnNodes && in.DType == ndarray.I64 && len(in.Dims) == 1
	isEmbeddedX := in.TableRows > 0 && field(in) == "x" && in.Key != nil
	return isIndex && (numbersName.MatchString(field(in)) || isEmbeddedX)
}

// takesFeatures reports whether an input gets the numbers of its table that no other takes.
// On nodes that is x, or else the first. On edges and pairs it is the first with several columns.
func (b *Binding) takesFeatures(i int) bool {
	first := -1
	for j, other := range b.Inputs {
		isCandidate := other.Role == signature.Column && other.Rows == b.Inputs[i].Rows
		switch {
		case !isCandidate || other.Rows.Place == signature.Shared:
		case slices.Contains(dataset.FeatureNames, field(other)), field(other) == "edge_attr":
			return j == i
		case first >= 0, mayBeNodeNumbers(other):
		case other.Rows.Place == signature.Nodes, widthOf(other.Dims) > 1:
			first = j
		}
	}
	return first == i
}

// widthOf returns the number of values in a row, or 0 if that may vary.
func widthOf(dims []int) int {
	width := 1
	for _, length := range dims[min(len(dims), 1):] {
		width *= max(length, 0)
	}
	return width
}
