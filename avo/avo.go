// Package avo emits the AVX2, FMA and F16C code of each kernel body.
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

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/space"
)

// Assembly returns one assembly file with the vector code of the bodies.
func Assembly(bodies []*space.Body) ([]byte, error) {
	ctx := newContext()
	constants := newConstants(ctx)
	for _, body := range bodies {
		if len(body.Tiles) == 0 {
			continue
		}
		declare(ctx, body.Symbol+abi.VectorSuffix, "Args")
		ctx.Comment(body.Formula())
		if err := emitKernel(ctx, constants, body); err != nil {
			return nil, fmt.Errorf("%s: %w", body.Symbol, err)
		}
	}
	return render(ctx)
}

func newContext() *build.Context {
	ctx := build.NewContext()
	ctx.ConstraintExpr("amd64,!purego")
	return ctx
}

func render(ctx *build.Context) ([]byte, error) {
	file, err := ctx.Result()
	if err != nil {
		return nil, err
	}
	if err := finish.Execute(file); err != nil {
		return nil, err
	}
	// A fixed name keeps the command line out of the header.
	return printer.NewGoAsm(printer.Config{Name: "edgewise/gen"}).Print(file)
}

// finish is avo's pipeline without register allocation. The emitter picks
// physical registers, since avo would hand out Y16 and up under pressure.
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
		isWide := extension == "AVX512F" && strings.HasSuffix(fn.Name, abi.WideSuffix)
		if !isWide && !slices.Contains([]string{"AVX", "AVX2", "F16C", "FMA3", "MMX+", "CPUID"}, extension) {
			return fmt.Errorf("%s needs %s", fn.Name, extension)
		}
	}
	return nil
}

// declare starts a function of one pointer to a struct of package abi. The
// signature is built by hand, because avo would type-check the output folder.
func declare(ctx *build.Context, symbol, argsType string) {
	name := types.NewTypeName(token.NoPos, types.NewPackage("abi", "abi"), argsType, nil)
	args := types.NewParam(token.NoPos, nil, "args", types.NewPointer(types.NewNamed(name, types.NewStruct(nil, nil), nil)))
	ctx.Function(symbol)
	ctx.Attributes(attr.NOSPLIT)
	ctx.Signature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, types.NewTuple(args), nil, false)))
}
