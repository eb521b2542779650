// Package fault sorts errors by whose fault they are, for errors.Is.
//
// A public package makes each of its errors with [Errorf] or [New]. Such an
// error is the input's fault, unless its cause says otherwise.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// The classes. An error has at most one.
var (
	ErrInvalid  = errors.New("the input is invalid")
	ErrTooLarge = errors.New("too large for this machine's memory")
	errForeign  = errors.New("the input is not to blame")
)

// ErrTooManyEdges is graph.ErrTooManyEdges, which the predictors below that package also return.
var ErrTooManyEdges = TooLarge(errors.New("graph: the neighbourhood has too many edges"))

// classified adds a class to an error, and nothing to its text.
type classified struct{ cause, class error }

func (c *classified) Error() string        { return c.cause.Error() }
func (c *classified) Is(target error) bool { return target == c.class }
func (c *classified) Unwrap() error        { return c.cause }

// New returns an error of the class [ErrInvalid].
func New(text string) error { return &classified{errors.New(text), ErrInvalid} }

// Errorf is fmt.Errorf with the class of the error that it wraps, or else [ErrInvalid].
func Errorf(format string, args ...any) error { return Invalid(fmt.Errorf(format, args...)) }

// Invalid gives err the class [ErrInvalid], unless it is nil, has a class, or comes from a context or the system.
func Invalid(err error) error { return classify(err, ErrInvalid) }

// TooLarge is [Invalid] for input that is well-formed, but beyond a limit.
func TooLarge(err error) error { return classify(err, ErrTooLarge) }

// Foreign is [Invalid] for an error that other input would not cure.
func Foreign(err error) error { return classify(err, errForeign) }

func classify(err, class error) error {
	if _, fromSystem := errors.AsType[*fs.PathError](err); err == nil || fromSystem {
		return err
	}
	for _, known := range []error{ErrInvalid, ErrTooLarge, errForeign, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, known) {
			return err
		}
	}
	return &classified{err, class}
}
