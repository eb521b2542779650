package driver

import (
	"errors"
	"fmt"
	"unsafe"
)

var (
	// ErrNoDevice means that there is no driver, or that the driver has no such device.
	ErrNoDevice = errors.New("no CUDA device")
	// ErrOutOfMemory means that the device's memory is exhausted.
	ErrOutOfMemory = errors.New("out of device memory")

	// ErrClosed is the error of a call after Close.
	ErrClosed = errors.New("the CUDA context is closed")
)

// Result is a CUresult.
type Result int32

// These are the results that this package tells apart, or that a simulated device returns.
const (
	Success              Result = 0
	InvalidValue         Result = 1
	OutOfMemory          Result = 2
	NotInitialized       Result = 3
	StubLibrary          Result = 34
	NoDevice             Result = 100
	InvalidDevice        Result = 101
	InvalidContext       Result = 201
	InvalidPTX           Result = 218
	InvalidHandle        Result = 400
	NotFound             Result = 500
	IllegalAddress       Result = 700
	LaunchOutOfResources Result = 701
	LaunchTimeout        Result = 702
	MisalignedAddress    Result = 716
	LaunchFailed         Result = 719
)

// Error is a failed call of the driver.
type Error struct {
	Call string // Call names the C function.
	Code Result
	Name string // Name is the driver's name for Code, such as CUDA_ERROR_INVALID_VALUE.
	Text string // Text is the driver's description of Code.
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s: %s", e.Call, e.Name, e.Text)
}

// Is matches [ErrOutOfMemory] by the driver's code.
func (e *Error) Is(target error) bool {
	return target == ErrOutOfMemory && e.Code == OutOfMemory
}

// check turns the result of a call into an error.
func (lib *Library) check(call string, code Result) error {
	if code == Success {
		return nil
	}
	err := &Error{Call: call, Code: code, Name: fmt.Sprintf("error %d", code), Text: "the driver has no description"}
	if code == StubLibrary {
		// The stub fails every call, even those that describe an error.
		err.Name = "CUDA_ERROR_STUB_LIBRARY"
		err.Text = "libcuda is the CUDA toolkit's stub, not a driver"
	}
	var name, text *byte
	if lib.GetErrorName(code, &name) == Success && name != nil {
		err.Name = GoString(name)
	}
	if lib.GetErrorString(code, &text) == Success && text != nil {
		err.Text = GoString(text)
	}
	return err
}

// CString returns a copy of s that ends in a zero byte.
func CString(s string) *byte {
	buffer := make([]byte, len(s)+1)
	copy(buffer, s)
	return &buffer[0]
}

// GoString returns a copy of the bytes from p up to the first zero.
func GoString(p *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(p), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(p, length))
}
