package edgewise

import "github.com/edgewise/edgewise/internal/sys/fault"

// These sort the errors of all of Edgewise's packages, for [errors.Is]. A service
// answers the first with 400, and the second with 413.
//
// No error matches both. One that is not the input's fault matches neither: an
// ended context, a failing disk, or a plan that two goroutines use at once.
var (
	// ErrInvalid is a bad argument, or a file that is damaged or ambiguous.
	ErrInvalid = fault.ErrInvalid
	// ErrTooLarge is input beyond the memory, or beyond a limit such as formats.Options.MaxBytes.
	ErrTooLarge = fault.ErrTooLarge
)
