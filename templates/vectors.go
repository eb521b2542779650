package templates

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// This file describes the assembly to Go. Each architecture has a file of its own, so a binary holds only that one's.

// Build is an architecture with its instruction sets, or else stands for all builds without assembly.
type Build struct {
	// Name ends the names of its files.
	Name       string
	Sets       []abi.ISA
	Constraint string
}

// Builds returns the builds that have some of the sets, and last the build that has none.
func Builds(sets ...abi.ISA) (builds []Build) {
	var others []string
	for _, name := range slices.Sorted(maps.Keys(space.Architectures)) {
		own := slices.DeleteFunc(slices.Clone(space.Architectures[name]), func(isa abi.ISA) bool {
			return !slices.Contains(sets, isa)
		})
		if len(own) > 0 {
			builds = append(builds, Build{name, own, name + " && !purego"})
			others = append(others, "!"+name)
		}
	}
	if others == nil {
		return nil
	}
	constraint := strings.Join(others, " && ")
	if len(others) > 1 {
		constraint = "(" + constraint + ")"
	}
	return append(builds, Build{Name: "none", Constraint: constraint + " || purego"})
}

func vectorsName(b *space.Body) string { return "vectors_" + b.Symbol }

func isaName(isa abi.ISA) *jen.Statement {
	return fromABI([...]string{"Generic", "AVX2", "AVX512", "NEON"}[isa])
}

// declareVectors declares a build's assembly functions, and what leads to them from each kernel.
func declareVectors(f *jen.File, bodies []*space.Body, build Build, sets tileSets) {
	for _, u := range space.UnitsOf(bodies, build.Sets...) {
		f.Add(kernelHeader(u.Name()))
	}
	f.Line().Var().DefsFunc(func(g *jen.Group) {
		var lacking []jen.Code
		for _, b := range bodies {
			switch units := space.UnitsOf([]*space.Body{b}, build.Sets...); {
			case units != nil:
				g.Id(vectorsName(b)).Op("=").Index().Add(fromABI("Vector")).ValuesFunc(func(g *jen.Group) {
					for _, u := range units {
						g.Add(vector(u, sets))
					}
				})
			case len(b.Units) > 0:
				lacking = append(lacking, jen.Id(vectorsName(b)))
			}
		}
		for names := range slices.Chunk(lacking, 3) {
			g.List(names...).Index().Add(fromABI("Vector"))
		}
	})
}

func vector(u *space.Unit, sets tileSets) *jen.Statement {
	return jen.Values(fields{field("ISA", isaName(u.ISA)), field("Call", jen.Id(u.Name()))}.
		with(u.Ignores != 0, "Ignores", modes(u.Ignores)).
		with(true, "Tiles", sets.refer(u.Tiles))...)
}

func modes(m abi.Mode) *jen.Statement {
	return jen.UnionFunc(func(g *jen.Group) {
		for bit, name := range []string{"Resume", "Average", "Bypass", "PrefetchFar"} {
			if m&(1<<bit) != 0 {
				g.Add(fromABI(name))
			}
		}
	})
}

// tileSets holds the distinct lists of tiles, which many kernels share.
type tileSets [][]abi.Tile

func newTileSets(units []*space.Unit) (sets tileSets) {
	for _, u := range units {
		if sets.number(u.Tiles) < 0 {
			sets = append(sets, u.Tiles)
		}
	}
	return sets
}

func (s tileSets) number(tiles []abi.Tile) int {
	return slices.IndexFunc(s, func(set []abi.Tile) bool { return slices.Equal(set, tiles) })
}

func (s tileSets) declare(f *jen.File) {
	for i, tiles := range s {
		f.Line().Var().Id(fmt.Sprint("tiles_", i)).Op("=").Index().Add(fromABI("Tile"), lines(tiles, tile))
	}
}

// refer names a set, or else spells the tiles out.
func (s tileSets) refer(tiles []abi.Tile) *jen.Statement {
	if number := s.number(tiles); number >= 0 {
		return jen.Id(fmt.Sprint("tiles_", number))
	}
	return jen.Index().Add(fromABI("Tile")).ValuesFunc(func(g *jen.Group) {
		for _, t := range tiles {
			g.Add(tile(t))
		}
	})
}

func tile(t abi.Tile) *jen.Statement {
	return jen.Values(fields{field("Vectors", jen.Lit(t.Vectors)), field("Lanes", jen.Lit(t.Lanes))}.
		with(t.Span != 0, "Span", jen.Lit(t.Span)).
		with(t.IsMasked, "IsMasked", jen.True()).
		with(t.Fetch != abi.FetchAll, "Fetch", fromABI([...]string{"FetchAll", "FetchLines", "FetchEnds"}[t.Fetch]))...)
}
