// Package checked makes a test binary that imports it check every program after each pass.
package checked

import "github.com/edgewise/edgewise/internal/core/program"

func init() {
	program.AfterPass = func(pass string, p *program.Program) {
		if err := p.Check(); err != nil {
			panic("after the pass " + pass + ": " + err.Error())
		}
	}
}
