package autodiff

import (
	"errors"
	"fmt"
	"sync"

	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/shape"
)

// A Mode says which derivative a program computes.
type Mode uint8

// The modes. In each, [Session.Run] computes the value.
const (
	// Primal has no derivative.
	Primal = Mode(symbolic.Primal)
	// Forward is for [Session.Pushforward] and [Session.Jacobian].
	Forward = Mode(symbolic.ForwardMode)
	// Reverse is for [Session.Gradient], [Session.Pullback] and [Session.Jacobian].
	Reverse = Mode(symbolic.ReverseMode)
	// HessianVector is for [Session.HessianVector].
	HessianVector = Mode(symbolic.HessianVector)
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
	compiled *symbolic.Program
	// description numbers the lengths as it goes, so it is worked out once.
	description func() string
	numArgs     int
	// batch is the number of shadows of each duplicated argument.
	batch int
}

func (p *Program) valid() bool { return p != nil && p.compiled != nil }

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf("autodiff: %w", err)
}

// Prepare traces f on arguments like the given ones, differentiates it and compiles it.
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
	p.description = sync.OnceValue(p.compiled.Describe)
	return p, nil
}

func (p *Program) build(f Func, args []Arg) error {
	if f == nil || p.mode > HessianVector {
		return fmt.Errorf("want a function and a known mode, got the mode %v", p.mode)
	}
	declarations, err := p.declareArguments(args)
	if err != nil {
		return err
	}
	traced := func(s *symbolic.Scope) symbolic.Value { return symbolic.Value(f((*Scope)(s))) }
	p.compiled, err = symbolic.Prepare(traced, declarations, symbolic.Options{
		Mode:               symbolic.Mode(p.mode),
		ConstantParameters: p.constantParameters,
		KeepsRowGradients:  p.mode == Reverse && p.batch == 1 && !p.constantParameters,
		WithoutPrimal:      p.withoutPrimal,
		OwnBuffers:         p.noReuse,
	})
	return err
}

func (p *Program) declareArguments(args []Arg) (declarations []symbolic.Declaration, err error) {
	for i, arg := range args {
		d, err := p.joinSamples(i, arg)
		switch {
		case err != nil:
		case arg.activity == symbolic.Active && (p.mode == Forward || p.mode == HessianVector):
			err = fmt.Errorf("it is active, but the mode %v needs a tangent: duplicate an array", p.mode)
		case arg.batch > 0 && p.batch > 0 && arg.batch != p.batch || arg.batch > 1 && p.mode == HessianVector:
			err = fmt.Errorf("it has %d shadows, want %d", arg.batch, max(p.batch, 1))
		}
		if err != nil {
			return nil, fmt.Errorf("argument %d: %w", i, err)
		}
		p.batch = max(p.batch, arg.batch)
		declarations = append(declarations, d)
	}
	p.batch = max(p.batch, 1)
	return declarations, nil
}

// joinSamples widens an argument's bounds to cover those of its samples.
func (p *Program) joinSamples(i int, arg Arg) (symbolic.Declaration, error) {
	d, err := arg.declare()
	if err != nil {
		return d, err
	}
	for _, sample := range p.samples {
		if len(sample) != p.numArgs || sample[i].isGraph != d.IsGraph {
			return d, errors.New("a sample has other arguments")
		}
		other, err := sample[i].declare()
		if err != nil {
			return d, err
		}
		if other.DType != d.DType {
			return d, fmt.Errorf("its samples are %v and %v, want one dtype", d.Type, other.Type)
		}
		if d.Bounds, err = shape.Join(d.Bounds, other.Bounds); err != nil {
			return d, err
		}
	}
	if d.IsGraph {
		return d, nil
	}
	return d, d.Check()
}

// Memory returns the number of buffers in a session, and the bytes that they can grow to.
// Sweeps over a graph keep some memory of their own, as an edgewise.Plan does.
func (p *Program) Memory() (buffers, peakBytes int) {
	if !p.valid() {
		return 0, 0
	}
	return p.compiled.Memory()
}

// String lists the steps with their loops and what they store, and the peak memory.
func (p *Program) String() string {
	if !p.valid() {
		return "<nil>"
	}
	buffers, bytes := p.Memory()
	return fmt.Sprintf("%s%d buffers, at most %d bytes", p.description(), buffers, bytes)
}
