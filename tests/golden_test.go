package tests

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func TestValuesAndGradientsMatchDGL(t *testing.T) {
	cases := must(conformance.ReadGolden("testdata/kernels.jsonl.gz"))
	onBothPaths(t, func(t *testing.T) {
		for _, c := range cases {
			described, operands := c.Problem()
			p := problem{described}
			for _, data := range []ndarray.DType{ndarray.F64, ndarray.F32} {
				for _, wide := range []bool{false, true} {
					got := p.run(t, setting{dtype: data, wide: wide}, c.Arrays["grad_out"])
					expect(t, p.Name, got[0], c.Arrays["out"])
					for i, name := range operands {
						expect(t, fmt.Sprint(p.Name, ", gradient of ", name), got[1+i], c.Arrays["grad_"+name])
					}
				}
			}
		}
	})
}
