package main

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// withOrigin follows a file's header with the generator's version, and a command that writes the same package.
func (r *request) withOrigin(content []byte) []byte {
	origin := fmt.Sprintf("%s\n// Version: %s\n// Command: %s", header, version(), r.command())
	return bytes.Replace(content, []byte(header), []byte(origin), 1)
}

// version returns the version of Edgewise's module, which is "(devel)" for a checkout.
func version() string {
	if build, known := debug.ReadBuildInfo(); known {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == module && m.Replace == nil && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}

// command does not depend on the order of the arguments, nor on where the folder lies.
func (r *request) command() string {
	words := []string{"go run", module + "/gen", "-o DIR"}
	add := func(isGiven bool, flag string) {
		if isGiven {
			words = append(words, flag)
		}
	}
	add(r.pkg != "", "-package "+r.pkg)
	add(!r.hasModel(), "-dtype "+list(r.Types)+" -index "+list(r.Indices))
	add(r.Widths != nil, "-width "+list(r.Widths))
	add(r.ForwardOnly, "-forward-only")
	add(r.Autodiff, "-autodiff")
	add(r.BF16, "-bf16")
	isPortable := slices.Max(r.ISAs) == abi.Generic
	add(isPortable, "-portable")
	add(!isPortable && !slices.Equal(r.ISAs, everyISA), "-isa "+list(r.ISAs))
	if r.hasModel() {
		return strings.Join(append(words, r.modelCommand()), " ")
	}
	return strings.Join(append(words, r.names...), " ")
}

// list writes values as a flag takes them.
func list[T ~int | ~uint8](values []T) string {
	var words []string
	for _, v := range values {
		words = append(words, fmt.Sprint(v))
	}
	return strings.Join(words, ",")
}
