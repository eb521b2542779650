package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// exportName is how python/exports.py names a model of the zoo.
func exportName(kind string, width int) string { return fmt.Sprint(kind, "_", width) }

// exports returns the folder of the exported models. A stale file there fails the check of results against PyG.
func (s settings) exports() string { return filepath.Join(s.work, "exports") }

// exportsOf returns the names of the files that a case needs.
func exportsOf(c benchCase) []string {
	if len(c.forms) == 0 && c.script != exportedScript {
		return nil
	}
	files := []string{c.Kernel + ".pt2"}
	for _, p := range c.peers {
		if p.export != "" {
			files = append(files, c.Kernel+"."+p.export)
		}
	}
	return files
}

// makeExports makes the files that the chosen cases need, unless an earlier run has left them.
func (a *arena) makeExports(ctx context.Context) error {
	var missing []string
	for _, g := range a.groups {
		for _, c := range g.cases {
			for _, file := range exportsOf(c) {
				path := filepath.Join(a.exports(), file)
				if _, err := os.Stat(path); err != nil && !slices.Contains(missing, path) {
					missing = append(missing, path)
				}
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := os.MkdirAll(a.exports(), 0o755); err != nil {
		return err
	}
	interpreter, scripts, err := a.python(ctx, pyg.env)
	if err != nil {
		return err
	}
	arguments := append([]string{"-W", "ignore", filepath.Join(scripts, "exports.py")}, missing...)
	export := exec.CommandContext(ctx, interpreter, arguments...)
	export.Env = append(os.Environ(), a.inductorSettings()...)
	export.Stderr = os.Stderr
	if err := export.Run(); err != nil {
		return fmt.Errorf("exporting the models, which works only in the root of a checkout: %w", err)
	}
	return nil
}

// inductorSettings returns the environment variables for torch.compile and AOTInductor.
func (s settings) inductorSettings() []string {
	variables := []string{"TORCHINDUCTOR_CACHE_DIR=" + filepath.Join(s.work, "inductor")}
	// conda-forge's PyTorch keeps SLEEF in a library that Inductor does not link. Inductor's test of vector code
	// then fails, and it silently writes scalar loops. So the library is preloaded, and the test is skipped.
	sleef := filepath.Join(s.envs, pyg.env, "lib", "libsleef.so")
	if _, err := os.Stat(sleef); err == nil {
		variables = append(variables, "LD_PRELOAD="+sleef, "TORCHINDUCTOR_VEC_ISA_OK=1")
	}
	return variables
}
