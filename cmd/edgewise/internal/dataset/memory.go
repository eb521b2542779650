package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// This file has the readers of items that are computed, and not read as they are.

// An ArrayReader computes an array. It is called only if the array is needed.
type ArrayReader func() (*ndarray.Array, error)

// Format implements [Reader].
func (ArrayReader) Format() formats.Format { return formats.Npy }

// Heading implements [Reader].
func (ArrayReader) Heading(formats.TextOptions) (formats.Heading, error) {
	return formats.Heading{}, nil
}

// Table implements [Reader].
func (r ArrayReader) Table(formats.TableOptions) (*formats.Table, error) {
	values, err := r()
	return &formats.Table{Values: values}, err
}

// Edges implements [Reader].
func (ArrayReader) Edges(formats.EdgeOptions) (*formats.Edges, error) {
	return nil, errors.New("it is an array of values, and no list of edges")
}

// An EdgeReader computes edges whose nodes count from 0. Their lists may then be changed.
type EdgeReader func() (src, dst []int, err error)

// Format implements [Reader].
func (EdgeReader) Format() formats.Format { return formats.Npy }

// Heading implements [Reader].
func (EdgeReader) Heading(formats.TextOptions) (formats.Heading, error) {
	return formats.Heading{}, nil
}

// Table implements [Reader].
func (EdgeReader) Table(formats.TableOptions) (*formats.Table, error) {
	return nil, errors.New("it is a list of edges, and no array of values")
}

// Edges implements [Reader].
func (r EdgeReader) Edges(o formats.EdgeOptions) (*formats.Edges, error) {
	src, dst, err := r()
	switch {
	case err != nil:
		return nil, err
	case len(src) != len(dst):
		return nil, fmt.Errorf("there are %d sources and %d destinations, want as many of each", len(src), len(dst))
	}
	e := &formats.Edges{Src: src, Dst: dst, Bipartite: o.Bipartite}
	if len(src) == 0 {
		return e, nil
	}
	if lowest := min(slices.Min(src), slices.Min(dst)); lowest < 0 {
		return nil, fmt.Errorf("an edge has the node %d, want numbers from 0 up", lowest)
	}
	e.NumSrc = slices.Max(src) + 1
	e.NumDst = slices.Max(dst) + 1
	if !o.Bipartite {
		e.NumSrc = max(e.NumSrc, e.NumDst)
		e.NumDst = e.NumSrc
	}
	return e, checkCount(max(e.NumSrc, e.NumDst))
}

// Zip returns the list whose sources and destinations are two vectors of node numbers.
func (c *Catalog) Zip(sources, destinations *Item) *Item {
	read := func() (src, dst []int, err error) {
		src, err = c.Numbers(sources)
		if err != nil {
			return nil, nil, err
		}
		dst, err = c.Numbers(destinations)
		return src, dst, err
	}
	return &Item{Path: sources.Path, Member: sources.Member, Reader: EdgeReader(read)}
}
