package driver

import (
	"structs"
	"sync"
	"unsafe"
)

// Address is a CUdeviceptr: the address of a byte of device memory.
type Address uint64

// Device is a CUdevice.
type Device int32

// Handle is an opaque pointer that the driver owns: a CUcontext, CUmodule, CUfunction or CUstream.
type Handle uintptr

// DeviceAttribute is a CUdevice_attribute.
type DeviceAttribute int32

// These are the device attributes that make up [Properties].
const (
	MultiprocessorCount          DeviceAttribute = 16
	ComputeCapabilityMajor       DeviceAttribute = 75
	ComputeCapabilityMinor       DeviceAttribute = 76
	MaxSharedMemoryPerBlockOptin DeviceAttribute = 97
)

// FunctionAttribute is a CUfunction_attribute.
type FunctionAttribute int32

// MaxDynamicSharedSizeBytes lets a kernel use more shared memory than [DefaultSharedBytes].
const MaxDynamicSharedSizeBytes FunctionAttribute = 8

// DefaultSharedBytes is the shared memory that a block may use without opting in to more.
const DefaultSharedBytes = 48 << 10

// JITOption is a CUjit_option.
type JITOption int32

// These options give the driver's compiler a buffer for its error messages.
const (
	JITErrorLogBuffer          JITOption = 5
	JITErrorLogBufferSizeBytes JITOption = 6
)

// These are the keys of a [LaunchExtra].
const (
	LaunchParamEnd           = 0
	LaunchParamBufferPointer = 1
	LaunchParamBufferSize    = 2
)

// LaunchExtra has the layout of the array of keys and values by which cuLaunchKernel takes all parameters in one
// buffer. Unlike an array of pointers to parameters, the buffer has a size that the driver can check.
type LaunchExtra struct {
	_         structs.HostLayout
	BufferKey uintptr
	Buffer    unsafe.Pointer
	SizeKey   uintptr
	Size      *uintptr
	End       uintptr
}

// Library holds the functions of the CUDA driver API, each with its C signature and tagged with its symbol.
//
// Where cuda.h maps a name to a _v2 symbol, the bare symbol exists too, but is the old call with 32-bit sizes.
type Library struct {
	Init           func(flags uint32) Result             `symbol:"cuInit"`
	GetErrorName   func(code Result, name **byte) Result `symbol:"cuGetErrorName"`
	GetErrorString func(code Result, text **byte) Result `symbol:"cuGetErrorString"`

	DeviceGetCount     func(count *int32) Result                                  `symbol:"cuDeviceGetCount"`
	DeviceGet          func(d *Device, ordinal int32) Result                      `symbol:"cuDeviceGet"`
	DeviceGetName      func(name *byte, length int32, d Device) Result            `symbol:"cuDeviceGetName"`
	DeviceGetAttribute func(value *int32, which DeviceAttribute, d Device) Result `symbol:"cuDeviceGetAttribute"`
	DeviceTotalMem     func(bytes *uintptr, d Device) Result                      `symbol:"cuDeviceTotalMem_v2"`

	DevicePrimaryCtxRetain  func(context *Handle, d Device) Result `symbol:"cuDevicePrimaryCtxRetain"`
	DevicePrimaryCtxRelease func(d Device) Result                  `symbol:"cuDevicePrimaryCtxRelease_v2"`
	CtxPushCurrent          func(context Handle) Result            `symbol:"cuCtxPushCurrent_v2"`
	CtxPopCurrent           func(context *Handle) Result           `symbol:"cuCtxPopCurrent_v2"`
	CtxSynchronize          func() Result                          `symbol:"cuCtxSynchronize"`

	MemAlloc   func(a *Address, bytes uintptr) Result              `symbol:"cuMemAlloc_v2"`
	MemFree    func(a Address) Result                              `symbol:"cuMemFree_v2"`
	MemcpyHtoD func(to Address, from *byte, bytes uintptr) Result  `symbol:"cuMemcpyHtoD_v2"`
	MemcpyDtoH func(to *byte, from Address, bytes uintptr) Result  `symbol:"cuMemcpyDtoH_v2"`
	MemcpyDtoD func(to, from Address, bytes uintptr) Result        `symbol:"cuMemcpyDtoD_v2"`
	MemsetD8   func(to Address, value uint8, bytes uintptr) Result `symbol:"cuMemsetD8_v2"`

	// The values are an array of pointer-sized words, one for each option. Some are pointers, and some are numbers.
	ModuleLoadDataEx func(
		module *Handle, image *byte, count uint32, options *JITOption, values unsafe.Pointer,
	) Result `symbol:"cuModuleLoadDataEx"`

	ModuleUnload      func(module Handle) Result                                         `symbol:"cuModuleUnload"`
	ModuleGetFunction func(function *Handle, module Handle, name *byte) Result           `symbol:"cuModuleGetFunction"`
	FuncSetAttribute  func(function Handle, which FunctionAttribute, value int32) Result `symbol:"cuFuncSetAttribute"`

	LaunchKernel func(
		function Handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		stream Handle, parameters *unsafe.Pointer, extra *LaunchExtra,
	) Result `symbol:"cuLaunchKernel"`
}

// Load opens the installed driver, once for each process. Without a driver, the error is [ErrNoDevice].
func Load() (*Library, error) {
	return loadOnce()
}

var loadOnce = sync.OnceValues(func() (*Library, error) { return load("libcuda.so.1") })
