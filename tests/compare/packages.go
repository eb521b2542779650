package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/edgewise/edgewise/internal/workload/requests"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

const (
	module = "github.com/edgewise/edgewise"
	// serverModule has a path below ours, which lets it import our internal packages.
	serverModule = module + "/tests/compare/server"
)

//go:embed server.go.tmpl
var serverSource string

// A modelPackage describes a generated package to the template of the server.
type modelPackage struct {
	Name   string
	Inputs []packageInput
}

// A packageInput names a field of the package's Inputs, and the field of requests.Input that fills it.
type packageInput struct{ Field, From string }

// buildRequestServer generates a package for each model that gets requests, and builds a program that calls them.
func (a *arena) buildRequestServer(ctx context.Context) error {
	names := a.requestedModels()
	if len(names) == 0 {
		return nil
	}
	folder := filepath.Dir(a.requestBinary())
	log.Print("generating and building the models' packages")
	generator := filepath.Join(a.scratch, "gen")
	if err := runTool(exec.CommandContext(ctx, "go", "build", "-o", generator, module+"/gen")); err != nil {
		return err
	}
	if err := writeWorkspace(ctx, folder); err != nil {
		return err
	}
	var packages []modelPackage
	for _, name := range names {
		export := filepath.Join(a.exports(), name+".pt2")
		if err := runTool(exec.CommandContext(ctx, generator, "-o", filepath.Join(folder, name), export)); err != nil {
			return err
		}
		inputs, err := packageInputs(export)
		if err != nil {
			return err
		}
		packages = append(packages, modelPackage{name, inputs})
	}
	var source bytes.Buffer
	if err := template.Must(template.New("server").Parse(serverSource)).Execute(&source, packages); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(folder, "main.go"), source.Bytes(), 0o644); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", a.requestBinary(), ".")
	build.Dir = folder
	return runTool(build)
}

func (a *arena) requestBinary() string { return filepath.Join(a.scratch, "server", "server") }

// writeWorkspace makes the folder a module that imports from the checkout in which the comparison runs.
func writeWorkspace(ctx context.Context, folder string) error {
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	const goMod = "module " + serverModule + "\n\ngo 1.22\n"
	if err := os.WriteFile(filepath.Join(folder, "go.mod"), []byte(goMod), 0o644); err != nil {
		return err
	}
	work := exec.CommandContext(ctx, "go", "work", "init", ".", checkout)
	work.Dir = folder
	return runTool(work)
}

func (s settings) requestedModels() []string {
	var names []string
	for _, g := range s.groups {
		for _, c := range g.cases {
			if len(c.forms) > 0 {
				names = append(names, c.Kernel)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func packageInputs(export string) ([]packageInput, error) {
	m, err := model.Load(export)
	if err != nil {
		return nil, err
	}
	var inputs []packageInput
	for _, port := range m.Inputs() {
		input := packageInput{From: "Floats"}
		if requests.IsEdgeList(port) {
			input.From = "Edges"
		} else if port.DType == ndarray.I64 {
			input.From = "Integers"
		}
		for word := range strings.SplitSeq(port.Name, "_") {
			input.Field += strings.ToUpper(word[:1]) + word[1:]
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// runTool runs a command, and shows what it prints only if it fails.
func runTool(cmd *exec.Cmd) error {
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, printed)
	}
	return nil
}
