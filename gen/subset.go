package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/avo"
	"github.com/edgewise/edgewise/internal"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/cpu/bundle"
	"github.com/edgewise/edgewise/internal/cpu/loops"
	"github.com/edgewise/edgewise/internal/cpu/space"
	"github.com/edgewise/edgewise/internal/frontend/gosource"
	"github.com/edgewise/edgewise/templates"
)

const module = "github.com/edgewise/edgewise"

// publicKit is what a user's package exports of package kit.
// Like its functions, these are covered by the promise of compatibility.
var (
	publicGraph = []string{"Graph", "NewGraph", "NewBipartite", "FromCSC", "FromCSR"}
	publicKit   = slices.Concat(publicGraph, []string{
		"Option", "Threads", "Context", "Heads", "Strides", "Fill", "Accumulate",
	})
)

// generate returns the files of a user's package.
func (r *request) generate() ([]file, error) {
	s, err := r.subset()
	if err != nil {
		return nil, err
	}
	name, err := r.packageName()
	if err != nil {
		return nil, err
	}
	for _, u := range space.UnitsOf(s.Bodies, s.ISAs...) {
		if err := loops.Fit(u, func() loops.File { return newAssembly(u.ISA) }); err != nil {
			return nil, fmt.Errorf("%s: %w", u.Name(), err)
		}
	}
	assembly := assemblyOf(s.Bodies, "edgewise_vector")
	if slices.Contains(s.ISAs, abi.AVX2) {
		assembly = append(assembly, file{name: "edgewise_cpu_amd64.s", emit: avo.CPUCheck})
	}
	for _, build := range templates.Builds(s.ISAs...) {
		if products := s.Products(); products.Types != nil && build.Sets != nil {
			assembly = append(assembly,
				file{name: "edgewise_product_" + build.Name + ".s", emit: func() ([]byte, error) {
					return loops.Products(newAssembly(build.Sets[0]), products, build.Sets)
				}})
		}
	}
	sources, err := templates.Subset(s, name)
	if err := cmp.Or(err, emitAll(assembly)); err != nil {
		return nil, err
	}
	contents, err := bundle.Merge(bundle.Config{
		Header: header, Package: name, Sources: internal.Source, Prefix: module + "/internal/", Public: r.public(),
		TestHome: "edgewise_test.go",
		Home: func(pkg string) string {
			return cmp.Or(map[string]string{"kit": "edgewise_run.go", "kitop": "edgewise_autodiff.go"}[pkg],
				"edgewise_support.go")
		},
	}, sources)
	files := assembly
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, file{name: name, content: contents[name]})
	}
	for i := range files {
		files[i].content = r.withOrigin(files[i].content)
	}
	if r.hasModel() {
		files = append(files, r.weightFiles(name)...)
	}
	return files, err
}

func (r *request) public() map[string]string {
	names := map[string]string{}
	exported := publicKit
	if r.hasModel() {
		exported = publicModelKit
	}
	for _, name := range exported {
		names["kit."+name] = name
	}
	for t, name := range map[dtype.Type]string{dtype.F16: "Float16", dtype.BF16: "BFloat16"} {
		if own := strings.ToUpper(t.String()); slices.Contains(r.Types, t) {
			names["half."+own] = name
			names["half.To"+own] = "New" + name
		}
	}
	return names
}

// subset plans the named kernels and the marked functions.
func (r *request) subset() (*space.Subset, error) {
	if r.hasModel() {
		return r.modelSubset()
	}
	marked, err := r.marked()
	if err != nil {
		return nil, err
	}
	var functions []string
	for _, k := range marked {
		functions = append(functions, k.Function)
	}
	if slices.ContainsFunc(functions, func(name string) bool { return slices.Contains(r.names, name) }) {
		marked = slices.DeleteFunc(marked, func(k gosource.Kernel) bool {
			return !slices.Contains(r.names, k.Function)
		})
	}
	if r.Types == nil {
		r.Types = []dtype.Type{dtype.F32}
		if slices.ContainsFunc(marked, func(k gosource.Kernel) bool { return k.Type == dtype.F64 }) {
			r.Types = append(r.Types, dtype.F64)
		}
	}
	s := space.NewSubset(r.Choices)
	for _, text := range r.names {
		switch name, unknown := kernelname.Parse(text, space.Ops(), slices.Concat(space.Composites, functions)...); {
		case slices.Contains(functions, text):
		case slices.Contains(space.Composites, text):
			s.AddComposite(text)
		case unknown != nil:
			err = errors.Join(err, unknown)
		default:
			err = errors.Join(err, s.AddBuiltIn(name))
		}
	}
	for _, k := range marked {
		err = errors.Join(err, s.AddMarked(k.Name, k.Function, k.Message))
	}
	switch {
	case err != nil:
		return nil, err
	case len(s.Functions) == 0:
		return nil, errors.New(
			"there is nothing to generate: name kernels such as u_mul_e_sum, or mark a function with //edgewise:kernel")
	case r.Autodiff && len(marked) == 0:
		return nil, errors.New("-autodiff needs a marked function; package autodiff has the built-in kernels already")
	}
	names := []string{"Float"}
	for _, f := range s.Functions {
		names = append(names, f.Name, f.Name+"Grad", f.Name+"Op")
	}
	return s, cmp.Or(s.Finish(), r.checkNames(names))
}

func (r *request) marked() ([]gosource.Kernel, error) {
	here, err := gosource.Load(".")
	current, _ := os.Stat(".") // If either is missing, they differ.
	if output, _ := os.Stat(r.folder); err != nil || os.SameFile(current, output) {
		return here, err
	}
	there, err := gosource.Load(r.folder)
	return append(here, there...), err
}

// checkNames makes sure that the package will have each exported name once.
func (r *request) checkNames(generated []string) error {
	names := append(slices.Collect(maps.Values(r.public())), generated...)
	ours := len(names)
	for _, f := range usersFiles(r.folder, parser.SkipObjectResolution) {
		for _, decl := range f.Decls {
			if !strings.HasSuffix(f.Name.Name, "_test") {
				names = append(names, slices.DeleteFunc(bundle.DeclaredBy(decl), func(name string) bool {
					return !token.IsExported(name)
				})...)
			}
		}
	}
	for i, name := range names[:ours] {
		if slices.Contains(names[i+1:], name) {
			return fmt.Errorf("%s would declare %s twice; choose another name with name= in the directive, or "+
				"another folder", r.folder, name)
		}
	}
	return nil
}

// usersFiles returns the Go files of the package in a folder that parse, and that the generator did not write.
func usersFiles(folder string, mode parser.Mode) (files []*ast.File) {
	entries, _ := os.ReadDir(folder) // It may not exist yet.
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") || !isInSomeBuild(folder, entry.Name()) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil || isOurs(text) {
			continue
		}
		if f, err := parser.ParseFile(token.NewFileSet(), entry.Name(), text, mode); err == nil {
			files = append(files, f)
		}
	}
	return files
}

// isInSomeBuild is false for a file that only a tag of its own brings in, such as a script under "ignore".
func isInSomeBuild(folder, name string) bool {
	for _, system := range []string{runtime.GOOS, "linux", "darwin", "windows"} {
		for _, architecture := range []string{runtime.GOARCH, "amd64", "arm64"} {
			target := build.Default
			target.GOOS = system
			target.GOARCH = architecture
			if matches, _ := target.MatchFile(folder, name); matches { // The go command reports a bad file.
				return true
			}
		}
	}
	return false
}
