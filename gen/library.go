package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/avo"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/space"
	"github.com/edgewise/edgewise/templates"
)

const outputFolder = "generated"

// file is one output of the generator.
type file struct {
	name    string
	emit    func() ([]byte, error)
	content []byte
}

// generate turns the tables into files, without touching the disk. The names
// never change, because go generate lists a package's files before it runs.
func generate() ([]file, error) {
	program, err := space.Expand()
	if err != nil {
		return nil, err
	}
	files := []file{
		{name: "table.go", emit: func() ([]byte, error) { return templates.Table(program) }},
		{name: "vector_amd64.go", emit: func() ([]byte, error) { return templates.VectorTable(program.Bodies) }},
		{name: "vector_none.go", emit: func() ([]byte, error) { return templates.VectorTable(nil) }},
		{name: "product_amd64.s", emit: func() ([]byte, error) { return avo.Products(space.ProductTypes) }},
	}
	for _, data := range dtype.Floats {
		for _, index := range dtype.Indices {
			bodies := slices.DeleteFunc(slices.Clone(program.Bodies), func(b *space.Body) bool {
				return b.Data != data || b.Index != index
			})
			stem := fmt.Sprintf("kernels_%v_%v", data, index)
			files = append(files,
				file{name: stem + ".go", emit: func() ([]byte, error) { return templates.Portable(bodies) }},
				file{name: stem + "_amd64.s", emit: func() ([]byte, error) { return libraryAssembly(bodies, data, index) }})
		}
	}
	return files, emitAll(files)
}

// libraryAssembly leaves the commonest file loose, to read and profile. Compacting the others saves a megabyte of each binary.
func libraryAssembly(bodies []*space.Body, data, index dtype.Type) ([]byte, error) {
	assembly, err := avo.Assembly(bodies)
	if data == dtype.F32 && index == dtype.I32 {
		return assembly, err
	}
	return compact(assembly), err
}

func emitAll(files []file) error {
	var wg sync.WaitGroup
	errs := make([]error, len(files))
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i := range files {
		cores <- struct{}{}
		wg.Go(func() {
			defer func() { <-cores }()
			if files[i].content, errs[i] = files[i].emit(); errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", files[i].name, errs[i])
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
