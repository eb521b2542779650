package binding

import (
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/ndarray"
)

// This file says, for each input, what the data set is asked for.

func isPartOfList(in signature.Input) bool {
	return in.Role == signature.List || in.Role == signature.Sources || in.Role == signature.Destinations
}

func (b *Binding) requestLists() error {
	b.isPlain = make([]bool, len(b.Relations)+len(b.Pairs))
	for list, r := range slices.Concat(b.Relations, b.Pairs) {
		wanted := dataset.ListRequest{From: r.Src, To: r.Dst, IsPairs: list >= len(b.Relations)}
		if wanted.IsPairs && b.use == WithoutPairs {
			wanted.IsOptional = true
			b.Request.AddList(wanted)
			continue
		}
		var inputs []int
		for i, in := range b.Inputs {
			if isPartOfList(in) && b.ListOf(in.Rows) == list {
				inputs = append(inputs, i)
			}
		}

		wanted.Names = b.listNames(list, r, inputs)
		wanted.TakesAny = !wanted.IsPairs && b.takesAnyRelation(r, b.Inputs[inputs[0]])
		item, err := b.listItem(list, inputs)
		if err != nil {
			return err
		}
		wanted.Item = item
		if b.isPlain[list] {
			wanted = dataset.ListRequest{IsOptional: true}
		}
		b.Request.AddList(wanted)
	}
	return nil
}

// takesAnyRelation reports whether a list's name says nothing, and no other joins the same kinds in the same direction.
func (b *Binding) takesAnyRelation(r signature.Relation, in signature.Input) bool {
	hasOwnName := in.Role == signature.List && !strings.Contains(field(in), "edge")
	isNamed := in.Key != nil || len(b.Relations) > 1 && hasOwnName
	if isNamed {
		return false
	}
	others := slices.DeleteFunc(slices.Clone(b.Relations), func(other signature.Relation) bool {
		return other.Src != r.Src || other.Dst != r.Dst
	})
	return len(others) == 1
}

func (b *Binding) listNames(list int, r signature.Relation, inputs []int) (names []string) {
	for _, i := range inputs {
		if b.Inputs[i].Role == signature.List {
			names = normal(b.ownNames(i))
		}
	}
	switch isPairs := list >= len(b.Relations); {
	case isPairs && len(b.Pairs) == 1:
		names = append(names, dataset.PairNames...)
	case !isPairs && (len(b.Relations) == 1 || slices.Contains(names, "edge_index")):
		names = append(names, dataset.EdgeNames...)
	}
	// Two relations between other kinds may share this name, and the kinds then tell them apart.
	if name := dataset.Normal(r.Name); name != "" && !slices.Contains(names, name) && b.Inputs[inputs[0]].Key != nil {
		names = append(names, name)
	}
	if names == nil {
		names = []string{dataset.Normal(r.Name)}
	}
	return names
}

// listItem returns the file that is given for a list. The vectors of its two ends may have a file each.
func (b *Binding) listItem(list int, inputs []int) (*dataset.Item, error) {
	if len(inputs) == 1 && b.Inputs[inputs[0]].Role == signature.List {
		return b.given[inputs[0]], nil
	}
	var ends [2]*dataset.Item
	for _, i := range inputs {
		it := b.given[i]
		if it == nil {
			found, err := b.Catalog.Find(dataset.Owner{}, normal(b.ownNames(i))...)
			if err != nil {
				return nil, err
			}
			it = found
		}
		if b.Inputs[i].Role == signature.Sources {
			ends[0] = it
		} else {
			ends[1] = it
		}
	}

	hasBoth := ends[0] != nil && ends[1] != nil
	switch {
	case hasBoth && ends[0].String() == ends[1].String():
		return ends[0], nil
	case b.Request.LeavesSizes, len(inputs) != 2:
		b.isPlain[list] = true
	case hasBoth:
		return b.Catalog.Zip(ends[0], ends[1]), nil
	}
	return nil, nil
}

func (b *Binding) requestColumns() {
	b.columns = slices.Repeat([]int{-1}, len(b.Inputs))
	for i, in := range b.Inputs {
		wanted := dataset.ColumnRequest{
			Names: normal(b.ownNames(i)),
			Item:  b.given[i],
			Rows:  b.RowsOf(in.Rows),
			DType: in.DType,
			Width: widthOf(in.Dims),
		}
		switch {
		case b.isLeftOut(in.Rows), isPartOfList(in) && !b.isPlain[b.ListOf(in.Rows)]:
			continue
		case in.Role == signature.Owners && b.requestOwners(i):
			continue
		case in.Role == signature.Offsets, in.Role == signature.Count:
			// These follow from the data, and would be wrong for a batch if they came from a file.
			isDerivable := in.Rows.Place != signature.Shared || in.Role == signature.Count
			if b.given[i] == nil && !b.Request.LeavesSizes && isDerivable {
				b.requestOwners(i)
				continue
			}
			wanted.Rows = dataset.Rows{}
			wanted.IsOptional = in.Role == signature.Count && in.Rows.Place == signature.Nodes
		case in.Role == signature.Column:
			b.describeColumn(i, &wanted)
		}
		b.columns[i] = b.Request.AddColumn(wanted)
	}
}

func (b *Binding) describeColumn(i int, wanted *dataset.ColumnRequest) {
	in := b.Inputs[i]
	name := field(in)
	more := otherNames[name]
	isFloat := in.DType != ndarray.I64
	isWeights := strings.Contains(name, "edge") || strings.Contains(name, "weight")
	switch {
	case b.takesFeatures(i):
		wanted.Fallback = dataset.Features
		if in.Rows.Place == signature.Nodes {
			more = dataset.FeatureNames
		}
	case wanted.Rows.Place == dataset.Edges && wanted.Width == 1 && isFloat && isWeights:
		wanted.Fallback = dataset.Weights
	}
	wanted.IsOptional = mayBeNodeNumbers(in)

	// A file without an owner cannot say which of several kinds or relations it is for.
	wanted.FieldNames = append([]string{name}, more...)
	isOnlyOwner := len(b.Kinds) == 1 && in.Rows.Place == signature.Nodes ||
		len(b.Relations) == 1 && in.Rows.Place == signature.Edges
	if isOnlyOwner || in.Key == nil && (in.Rows.Place != signature.Nodes || in.Rows.Of == 0) {
		wanted.Names = append(wanted.Names, slices.DeleteFunc(slices.Clone(more), b.isInputName)...)
	}
}

func (b *Binding) isInputName(name string) bool { return b.inputsCalled(name) != nil }

// requestOwners asks which graph has each node, and reports whether the input is to get just that.
func (b *Binding) requestOwners(i int) bool {
	in := b.Inputs[i]
	isOwners := in.Role == signature.Owners
	if in.Rows.Place != signature.Nodes || in.Role == signature.Count || b.Request.LeavesSizes {
		return false
	}
	kind := &b.Request.Kinds[in.Rows.Of]
	if isOwners && len(kind.OwnerNames) > 0 { // Such as a vector of clusters, beside that of the graphs.
		return false
	}
	kind.MayLackOwners = true
	kind.OwnerNames = append([]string{}, kind.OwnerNames...)
	if isOwners {
		kind.OwnerNames = normal(b.ownNames(i))
		if b.given[i] != nil {
			b.given[i].Name = kind.OwnerNames[0]
			b.Catalog.Replace(b.given[i], func(name string) bool { return slices.Contains(kind.OwnerNames, name) })
		}
	}
	return isOwners
}
