// Targets type-checks every package for each GOOS/GOARCH that it is given. That is much faster than building them.
//
//	go run ./tests/targets windows/amd64 js/wasm
package main

import (
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, target := range os.Args[1:] {
		system, architecture, _ := strings.Cut(target, "/")
		config := &packages.Config{
			Mode: packages.LoadAllSyntax, // Anything less has the compiler write export data.
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0"),
		}
		all, err := packages.Load(config, "./...")
		if err != nil {
			log.Fatal(err)
		}
		if len(all) == 0 || packages.PrintErrors(all) > 0 {
			log.Fatalf("the module does not compile for %s", target)
		}
	}
}
