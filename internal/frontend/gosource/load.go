// Package gosource turns the Go functions that a user has marked into messages.
//
// It runs a function's body on expressions in place of numbers. A loop runs
// for any one index, and an if runs both ways.
package gosource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

const directive = "//edgewise:kernel"

// Kernel is a marked function.
type Kernel struct {
	// Function is its name, and Name the exported one for what is generated from it.
	Function, Name string
	// Type is f64 if the function is written in float64, and otherwise f32.
	Type    dtype.Type
	Message *einsum.Function
}

// pkg is a type-checked package.
type pkg struct {
	*packages.Package
	functions map[types.Object]*ast.FuncDecl
}

// Load returns the marked functions of the package in a folder. A folder without any need not be a package at all.
func Load(folder string) ([]Kernel, error) {
	if !mentionsDirective(folder) {
		return nil, nil
	}
	mode := packages.NeedName | packages.NeedFiles | packages.NeedSyntax | packages.NeedTypes |
		packages.NeedTypesInfo | packages.NeedImports
	loaded, err := packages.Load(&packages.Config{Mode: mode, Dir: folder}, ".")
	if err != nil {
		return nil, fmt.Errorf("loading the package in %s: %w", folder, err)
	}
	return kernelsOf(loaded[0])
}

func kernelsOf(loaded *packages.Package) (kernels []Kernel, err error) {
	p := &pkg{loaded, map[types.Object]*ast.FuncDecl{}}
	// Type errors are expected, since the package calls what is not generated yet.
	for _, e := range p.Errors {
		if e.Kind == packages.ParseError || len(p.Syntax) == 0 {
			return nil, e
		}
	}
	marked := map[*ast.Comment]*ast.FuncDecl{}
	for _, file := range p.Syntax {
		for _, decl := range file.Decls {
			if f, is := decl.(*ast.FuncDecl); is && f.Recv == nil && f.Body != nil {
				p.functions[p.TypesInfo.Defs[f.Name]] = f
				for _, comment := range cmp.Or(f.Doc, &ast.CommentGroup{}).List {
					marked[comment] = f
				}
			}
		}
	}
	var errs []error
	for _, comment := range p.directives() {
		k, err := p.compile(comment, marked[comment])
		kernels = append(kernels, k)
		errs = append(errs, err)
	}
	return kernels, errors.Join(errs...)
}

func mentionsDirective(folder string) bool {
	entries, _ := os.ReadDir(folder) // The output folder may not exist yet.
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !strings.HasSuffix(entry.Name(), ".go") {
			return false
		}
		text, _ := os.ReadFile(filepath.Join(folder, entry.Name())) // The go command reports what it cannot read.
		return bytes.Contains(text, []byte(directive[2:]))
	})
}

// directives also returns those with a space after the slashes, to be refused and not overlooked.
func (p *pkg) directives() (all []*ast.Comment) {
	for _, file := range p.Syntax {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if strings.HasPrefix(strings.Replace(comment.Text, "// ", "//", 1), directive) {
					all = append(all, comment)
				}
			}
		}
	}
	return all
}

// fault is an error at a place in the user's code, with a hint on what to write instead.
func (p *pkg) fault(at token.Pos, problem, hint string) error {
	place := p.Fset.Position(at)
	if here, err := os.Getwd(); err == nil {
		if near, err := filepath.Rel(here, place.Filename); err == nil && filepath.IsLocal(near) {
			place.Filename = near
		}
	}
	return fmt.Errorf("%v: %s; %s", place, problem, hint)
}

func (p *pkg) checkTypes(f *ast.FuncDecl) error {
	for _, e := range p.TypeErrors {
		if f.Pos() <= e.Pos && e.Pos < f.End() {
			return p.fault(e.Pos, e.Msg, "a kernel and its helpers must compile")
		}
	}
	return nil
}
