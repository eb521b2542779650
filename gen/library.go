package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
	"github.com/edgewise/edgewise/internal/cpu/space"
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
	l, err := space.Expand()
	if err != nil {
		return nil, err
	}
	var files []file
	add := func(name string, emit func() ([]byte, error)) { files = append(files, file{name: name, emit: emit}) }
	add("table.go", func() ([]byte, error) { return templates.Table(l) })
	for _, build := range templates.Builds(everyISA...) {
		add("vector_"+build.Name+".go", func() ([]byte, error) { return templates.VectorTable(l, build) })
		if build.Sets != nil {
			add("product_"+build.Name+".s", func() ([]byte, error) {
				return loops.Products(newAssembly(build.Sets[0]), space.LibraryProducts, build.Sets)
			})
		}
	}
	for _, data := range dtype.Floats {
		for _, index := range dtype.Indices {
			t := space.Types{Data: data, Index: index}
			stem := fmt.Sprintf("kernels_%v_%v", data, index)
			add(stem+".go", func() ([]byte, error) { return templates.Kernels(l, t) })
			files = append(files, assemblyOf(l.BodiesOf(t), stem, t.TagsWithout()...)...)
			if t.TagsWithout() != nil {
				add(stem+"_none.go", func() ([]byte, error) { return templates.NoKernels(l, t) })
			}
		}
	}
	return files, emitAll(files)
}

func emitAll(files []file) error {
	var wg sync.WaitGroup
	errs := make([]error, len(files))
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i := range files {
		cores <- struct{}{}
		wg.Go(func() {
			defer func() { <-cores }()
			files[i].content, errs[i] = files[i].emit()
			if errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", files[i].name, errs[i])
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
