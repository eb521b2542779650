// Package avo is the x86 machine: it turns the loops of each kernel into code
// for AVX2 with FMA and F16C, or for AVX-512.
//
// It is a part of the generator. Its argument types are internal, so other
// modules cannot call it.
package avo

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// NewFile starts an assembly file. Each of the tags leaves it out of a build.
func NewFile(tagsWithout ...string) loops.File { return newFile(tagsWithout...) }

// file is a loops.File.
type file struct {
	*build.Context
	declared map[string]bool
}

func newFile(tagsWithout ...string) file {
	ctx := build.NewContext()
	ctx.ConstraintExpr(strings.Join(append([]string{"amd64", "purego"}, tagsWithout...), ",!"))
	return file{ctx, map[string]bool{}}
}

func (f file) Render() ([]byte, error) {
	code, err := f.Result()
	if err != nil {
		return nil, err
	}
	if err := finish.Execute(code); err != nil {
		return nil, err
	}
	// A fixed name keeps the command line out of the header.
	return printer.NewGoAsm(printer.Config{Name: "edgewise/gen"}).Print(code)
}

// finish is avo's pipeline without register allocation. The loops pick
// their own registers, since avo neither spills nor keeps to the first 16.
var finish = pass.Concat(
	pass.Verify,
	pass.FunctionPass(pass.PruneJumpToFollowingLabel),
	pass.FunctionPass(pass.PruneDanglingLabels),
	pass.Func(pass.IncludeTextFlagHeader),
	pass.FunctionPass(pass.RequiredISAExtensions),
	pass.FunctionPass(checkExtensions),
)

// checkExtensions fails on any instruction that the run-time CPU check does not cover.
func checkExtensions(fn *ir.Function) error {
	for _, extension := range fn.ISA {
		isWide := slices.Contains([]string{"AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"}, extension) &&
			strings.HasSuffix(fn.Name, abi.AVX512.String())
		if !isWide && !slices.Contains([]string{"AVX", "AVX2", "F16C", "FMA3", "MMX+", "CPUID"}, extension) {
			return fmt.Errorf("%s needs %s", fn.Name, extension)
		}
	}
	return nil
}

// Begin builds the signature by hand, because avo would type-check the output folder.
func (f file) Begin(symbol, argsType string, float dtype.Type, isa abi.ISA) loops.Machine {
	vectorBytes := space.VectorBytes(isa)
	name := types.NewTypeName(token.NoPos, types.NewPackage("abi", "abi"), argsType, nil)
	argument := types.NewPointer(types.NewNamed(name, types.NewStruct(nil, nil), nil))
	parameters := types.NewTuple(types.NewParam(token.NoPos, nil, "args", argument))
	f.Function(symbol)
	f.Attributes(attr.NOSPLIT)
	f.Signature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, parameters, nil, false)))

	code, _ := f.Result() // Rendering reports any error.
	m := &machine{
		x: f.Context, function: code.Sections[len(code.Sections)-1].(*ir.Function), declared: f.declared,
		float: float, bytes: vectorBytes,
	}
	m.ops = m.instructions()
	for _, r := range reg.Vector.Registers() {
		// Go would silently encode Y16 and up as AVX-512.
		if int(r.Size()) == vectorBytes && (vectorBytes == zmm || r.PhysicalIndex() < 16) {
			m.vectors = append(m.vectors, r.(reg.VecPhysical))
		}
	}
	if isa == abi.AVX512 {
		return wide{m}
	}
	return m
}
