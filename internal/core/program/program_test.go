package program

import (
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

func attention() *Attention {
	value := func(name string, axis abi.Target, width int) *Value {
		return &Value{Name: name, Axis: axis, Type: dtype.F32, Width: width}
	}
	return NewAttention(NewSignature(value("out", abi.Dst, 128),
		value("src", abi.Src, 8), value("dst", abi.Dst, 8), value("value", abi.Src, 128)), false, 8)
}

func forward() *Program {
	a, p := attention(), new(Program)
	a.Forward(p)
	return p
}

func TestAttentionIsOneSweepInOneScratchBuffer(t *testing.T) {
	const want = `by v
	scores[e, 8] = map AdditiveScore(src, dst, scale), scratch
	weights[e, 8] = softmax(scores), scratch, in scores
	out[v, 128] = fold WeightedSum(value, weights)`
	if got := forward().String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUnwantedGradientsCostNothing(t *testing.T) {
	a, p := attention(), new(Program)
	a.Gradient(p, Request{Wanted: []bool{false, false, true}})
	const want = `by v
	scores[e, 8] = map AdditiveScore(src, dst, scale), scratch
	weights[e, 8] = softmax(scores)
by u
	d_value[u, 128] = fold WeightedSum(gradOut, weights)`
	if got := p.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheCheckerFindsEachBreach(t *testing.T) {
	if err := forward().Check(); err != nil {
		t.Fatal(err)
	}
	for want, breach := range map[string]func(p *Program, s Sweep){
		"is not written yet":               func(_ *Program, s Sweep) { s[0], s[1] = s[1], s[0] },
		"is scratch of another sweep":      func(p *Program, s Sweep) { p.Sweeps = []Sweep{s[:2], s[2:]} },
		"written twice":                    func(p *Program, s Sweep) { p.Sweeps = []Sweep{s[:1], s} },
		"a helper or variants":             func(_ *Program, s Sweep) { s[2].Helper = abi.NoHelper },
		"not what the edges are sorted by": func(_ *Program, s Sweep) { s[2].Out.Axis = abi.Src },
		"does not fit its home":            func(_ *Program, s Sweep) { s[1].Out.Width++ },
		"has other runs":                   func(_ *Program, s Sweep) { s[2].In[0].Offsets = []int{0} },
	} {
		p := forward()
		breach(p, p.Sweeps[0])
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
