package promise

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// publicPackages returns the checkout's packages, and two that its generator writes.
func publicPackages(t *testing.T, checkout string) (public []*types.Package) {
	folder := newProgram(t, checkout)
	generate(t, folder, everySignature)
	generate(t, folder, wholeModel)
	config := &packages.Config{Dir: folder, Env: environment(), Mode: packages.NeedName | packages.NeedTypes}
	patterns := []string{module, "./every", "./ranker"}
	for _, name := range strings.Fields("autodiff cuda formats graph interop model ndarray nn shape") {
		patterns = append(patterns, module+"/"+name+"/...")
	}
	loaded, err := packages.Load(config, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading %s: %v", checkout, err)
	}
	for _, p := range loaded {
		if !strings.Contains(p.PkgPath, "/internal/") {
			public = append(public, p.Types)
		}
	}
	return public
}

// listDeclarations returns a line such as "graph.Graph.NumEdges func() (int)" for each exported name.
func listDeclarations(t *testing.T, checkout string) (all []string) {
	for _, p := range publicPackages(t, checkout) {
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			qualified := p.Name() + "." + name
			if _, isType := object.(*types.TypeName); !isType {
				all = append(all, qualified+" "+describe(object.Type()))
				continue
			}
			all = append(all, qualified+" type")
			for _, member := range membersOf(object.Type()) {
				all = append(all, qualified+"."+member.Name()+" "+describe(member.Type()))
			}
		}
	}
	slices.Sort(all)
	return all
}

// membersOf returns a type's exported fields and methods.
func membersOf(t types.Type) (members []types.Object) {
	if fields, isStruct := t.Underlying().(*types.Struct); isStruct {
		for field := range fields.Fields() {
			members = append(members, field)
		}
	}
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for method := range types.NewMethodSet(t).Methods() {
		members = append(members, method.Obj())
	}
	return slices.DeleteFunc(members, func(member types.Object) bool { return !member.Exported() })
}

// describe prints a type without the names of parameters, on which no caller depends.
func describe(t types.Type) string {
	signature, isFunction := t.(*types.Signature)
	if !isFunction {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) (texts []string) {
		for v := range tuple.Variables() {
			texts = append(texts, describe(v.Type()))
		}
		return texts
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		last := len(parameters) - 1
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	return fmt.Sprintf("func(%s) (%s)", strings.Join(parameters, ", "), strings.Join(list(signature.Results()), ", "))
}
