package autodiff

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/internal/trace/abstract"
)

// A Mode says which derivative a program computes.
type Mode uint8

// The modes. In each, [Session.Run] computes the value.
const (
	// Primal has no derivative.
	Primal Mode = iota
	// Forward is for [Session.Pushforward] and [Session.Jacobian].
	Forward
	// Reverse is for [Session.Gradient], [Session.Pullback] and [Session.Jacobian].
	Reverse
	// HessianVector is for [Session.HessianVector].
	HessianVector
)

// String returns the mode's name.
func (m Mode) String() string {
	if m > HessianVector {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return [...]string{"Primal", "Forward", "Reverse", "HessianVector"}[m]
}

// An Option changes how a program is prepared.
type Option struct{ set func(*settings) }

type settings struct {
	samples                                                     [][]Arg
	constantParameters, withoutPrimal, runtimeActivity, noReuse bool
}

// Sample gives a further example of the arguments. The program takes all shapes
// within the narrowest bounds that cover its examples.
func Sample(args ...Arg) Option {
	return Option{func(s *settings) { s.samples = append(s.samples, args) }}
}

// ConstantParameters makes all captured parameters constant. By default the float ones are duplicated.
func ConstantParameters() Option { return Option{func(s *settings) { s.constantParameters = true }} }

// WithoutPrimal drops the work that only the function's value needs. Runs then return nil for it.
func WithoutPrimal() Option { return Option{func(s *settings) { s.withoutPrimal = true }} }

// RuntimeActivity makes an array that is given as its own shadow constant for that run. By default it is an error.
func RuntimeActivity() Option { return Option{func(s *settings) { s.runtimeActivity = true }} }

// WithoutInPlace gives every value a buffer of its own. The results are the same.
func WithoutInPlace() Option { return Option{func(s *settings) { s.noReuse = true }} }

// A Program is a prepared function. It is immutable, and safe to share between goroutines.
type Program struct {
	mode Mode
	settings
	nodes   []*trace.Node
	leaves  []*leaf
	ops     []*Op
	numArgs int
	// batch is the number of shadows of each duplicated argument.
	batch int
	derivation
	schedule *trace.Schedule
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf("autodiff: %w", err)
}

// Prepare traces f on arguments like the given ones, infers its shapes, differentiates it and plans its buffers.
func Prepare(f Func, mode Mode, args []Arg, options ...Option) (*Program, error) {
	p := &Program{mode: mode, numArgs: len(args)}
	for _, o := range options {
		if o.set != nil {
			o.set(&p.settings)
		}
	}
	if err := p.build(f, args); err != nil {
		return nil, failure(err)
	}
	p.samples = nil
	return p, nil
}

func (p *Program) build(f Func, args []Arg) error {
	if f == nil || p.mode > HessianVector {
		return fmt.Errorf("want a function and a known mode, got the mode %v", p.mode)
	}
	scope := &Scope{numArgs: len(args)}
	if p.constantParameters {
		scope.parameterActivity = constant
	}
	if err := p.declareArguments(scope, args); err != nil {
		return err
	}
	scope.sparseRows = p.mode == Reverse && p.batch == 1 && !p.constantParameters

	value := scope.resolve(f(scope))
	if scope.trace.InferAll(); scope.trace.Err != nil {
		return scope.trace.Err
	}
	if p.derivation = differentiate(scope, value, p.mode); scope.trace.Err != nil {
		return scope.trace.Err
	}
	p.nodes, p.leaves, p.ops = scope.trace.Nodes, scope.leaves, scope.ops
	unfused, err := trace.PlanBuffers(p.nodes, p.outputs(), p.firstDerived, false)
	if err != nil {
		return err
	}
	p.nodes, p.firstDerived = trace.Fuse(p.nodes, p.outputs(), p.firstDerived, unfused)
	p.schedule, err = trace.PlanBuffers(p.nodes, p.outputs(), p.firstDerived, !p.noReuse)
	return err
}

func (p *Program) declareArguments(scope *Scope, args []Arg) error {
	for i, arg := range args {
		d, err := p.joinSamples(i, arg)
		switch {
		case err != nil:
		case arg.activity == active && (p.mode == Forward || p.mode == HessianVector):
			err = fmt.Errorf("it is active, but the mode %v needs a tangent: duplicate an array", p.mode)
		case arg.batch > 0 && p.batch > 0 && arg.batch != p.batch || arg.batch > 1 && p.mode == HessianVector:
			err = fmt.Errorf("it has %d shadows, want %d", arg.batch, max(p.batch, 1))
		}
		if err != nil {
			return fmt.Errorf("argument %d: %w", i, err)
		}
		p.batch = max(p.batch, arg.batch)
		scope.declare(fmt.Sprint("argument ", i), d)
	}
	p.batch = max(p.batch, 1)
	return nil
}

func (p *Program) joinSamples(i int, arg Arg) (declaration, error) {
	d, err := arg.declare()
	for _, sample := range p.samples {
		if err != nil {
			break
		}
		if len(sample) != p.numArgs || sample[i].isGraph != d.isGraph {
			return d, errors.New("a sample has other arguments")
		}
		var other declaration
		first := d.value
		if other, err = sample[i].declare(); err == nil {
			d.value, err = abstract.Join(first, other.value)
		}
		if err == nil && d.value.Type == abstract.AnyType {
			err = fmt.Errorf("its samples are %v and %v, want one dtype", first, other.value)
		}
	}
	if err == nil && !d.isGraph {
		_, err = d.value.MaxBytes()
	}
	return d, err
}

func (p *Program) outputs() []*trace.Node {
	all := []*trace.Node{p.tangent}
	if !p.withoutPrimal {
		all = append(all, p.value)
	}
	for _, l := range p.leaves {
		if all = append(all, l.shadowOut); l.written() && !l.noNeed {
			all = append(all, l.current)
		}
		for _, use := range l.lookups {
			all = append(all, use.index, use.grad)
		}
	}
	return slices.DeleteFunc(all, func(n *trace.Node) bool { return n == nil })
}

// Memory returns the number of buffers in a session, and the bytes that they can grow to.
// Graph kernels and fused steps keep some memory of their own, as an edgewise.Plan does.
func (p *Program) Memory() (buffers, peakBytes int) {
	if p == nil || p.schedule == nil {
		return 0, 0
	}
	for _, bytes := range p.schedule.Capacity {
		peakBytes += min(bytes, math.MaxInt-peakBytes)
	}
	return len(p.schedule.Capacity), peakBytes
}

// String lists the steps with their kernels and buffers, and the peak memory.
// A value that is a view shows as the one whose memory it shares, with a prime.
func (p *Program) String() string {
	if p == nil || p.schedule == nil {
		return "<nil>"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, n := range p.schedule.Steps {
		if i == p.schedule.FirstDerived {
			_, _ = fmt.Fprintln(table, "derivative:") // A Builder does not fail.
		}
		_, _ = fmt.Fprintln(table, p.describeStep(n))
	}
	_ = table.Flush()
	buffers, bytes := p.Memory()
	return fmt.Sprintf("%s%d buffers, at most %d bytes", text.String(), buffers, bytes)
}

func (p *Program) describeStep(n *trace.Node) string {
	var inputs, written, places []string
	for i, in := range n.Inputs {
		if n.Reads(i) {
			inputs = append(inputs, p.nameOf(in))
		}
	}
	for _, v := range append([]*trace.Node{n}, n.Results...) {
		if buffer, has := p.schedule.Buffer[v]; has {
			written, places = append(written, p.nameOf(v)), append(places, fmt.Sprintf("%v in buffer %d", v.Tensor, buffer))
		}
	}
	line := fmt.Sprintf("%s = %v(%s)\t%s", strings.Join(written, ", "), n.Op, strings.Join(inputs, ", "), strings.Join(places, ", "))
	if over := p.schedule.Overwrites[n]; over != nil {
		line += ", in place on " + p.nameOf(over)
	}
	return line
}

func (p *Program) nameOf(n *trace.Node) string {
	if n.IsView() {
		return p.nameOf(n.Root()) + "'"
	}
	for _, l := range p.leaves {
		switch n {
		case l.initial:
			return l.name
		case l.shadowIn:
			return "shadow of " + l.name
		}
	}
	if n == p.seed {
		return "seed"
	}
	return fmt.Sprint("v", n.ID)
}
