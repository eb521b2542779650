package sim

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// A failure is the result of a driver function that did not succeed, with the text for cuGetErrorString.
type failure struct {
	code driver.Result
	text string
}

func fail(code driver.Result, format string, arguments ...any) *failure {
	return &failure{code, fmt.Sprintf(format, arguments...)}
}

// A faultKind is one of the mistakes that a running kernel can make.
type faultKind struct {
	name string
	code driver.Result
}

var (
	outOfBounds      = faultKind{"out of bounds", driver.IllegalAddress}
	misaligned       = faultKind{"misaligned", driver.MisalignedAddress}
	unwritten        = faultKind{"unwritten memory", driver.LaunchFailed}
	race             = faultKind{"race", driver.LaunchFailed}
	divergentShuffle = faultKind{"divergent shuffle", driver.LaunchFailed}
	divergentBarrier = faultKind{"divergent barrier", driver.LaunchFailed}
	divergentBranch  = faultKind{"divergent branch", driver.LaunchFailed}
	runaway          = faultKind{"runaway loop", driver.LaunchTimeout}
)

// fault describes a mistake that a lane of w made at an instruction.
func (w *warp) fault(kind faultKind, in *instruction, lane int, format string, arguments ...any) *failure {
	return fail(kind.code, "kernel %s, line %d, block %d, thread %d: %s: %s",
		w.launch.kernel.name, in.line, w.launch.block, w.firstThread+lane, kind.name, fmt.Sprintf(format, arguments...))
}

var errorNames = map[driver.Result]string{
	driver.Success:              "CUDA_SUCCESS",
	driver.InvalidValue:         "CUDA_ERROR_INVALID_VALUE",
	driver.OutOfMemory:          "CUDA_ERROR_OUT_OF_MEMORY",
	driver.NotInitialized:       "CUDA_ERROR_NOT_INITIALIZED",
	driver.NoDevice:             "CUDA_ERROR_NO_DEVICE",
	driver.InvalidDevice:        "CUDA_ERROR_INVALID_DEVICE",
	driver.InvalidContext:       "CUDA_ERROR_INVALID_CONTEXT",
	driver.InvalidPTX:           "CUDA_ERROR_INVALID_PTX",
	driver.InvalidHandle:        "CUDA_ERROR_INVALID_HANDLE",
	driver.NotFound:             "CUDA_ERROR_NOT_FOUND",
	driver.IllegalAddress:       "CUDA_ERROR_ILLEGAL_ADDRESS",
	driver.LaunchOutOfResources: "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
	driver.LaunchTimeout:        "CUDA_ERROR_LAUNCH_TIMEOUT",
	driver.MisalignedAddress:    "CUDA_ERROR_MISALIGNED_ADDRESS",
	driver.LaunchFailed:         "CUDA_ERROR_LAUNCH_FAILED",
}

// report returns the code of a failure, or success for nil. The caller holds the mutex.
func (s *Simulator) report(f *failure) driver.Result {
	if f == nil {
		return driver.Success
	}
	s.details[f.code] = f.text
	return f.code
}

func errorName(code driver.Result, name **byte) driver.Result {
	known, ok := errorNames[code]
	if !ok {
		*name = nil
		return driver.InvalidValue
	}
	*name = driver.CString(known)
	return driver.Success
}

// errorString describes the latest failure with the given code, where a real driver has one fixed text.
func (s *Simulator) errorString(code driver.Result, text **byte) driver.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	detail := cmp.Or(s.details[code], errorNames[code])
	if detail == "" {
		*text = nil
		return driver.InvalidValue
	}
	*text = driver.CString(detail)
	return driver.Success
}
