package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// Options describes the simulated machine. A zero field takes its default.
type Options struct {
	Devices      int // Devices is 1 by default. A negative count gives a driver without devices.
	MemoryBytes  int // MemoryBytes is 2 GiB by default. Only the pages that are touched take host memory.
	SharedBytes  int // SharedBytes is the opt-in limit for a block, 232448 by default.
	Major, Minor int // The compute capability is 9.0 by default.

	// WarpInstructions is how many instructions a warp may execute before it counts as a runaway loop.
	// The default is 50 million, which takes a few seconds.
	WarpInstructions int
	// Seed decides the order in which blocks and warps run.
	Seed uint64
}

const (
	deviceName      = "Edgewise simulator"
	multiprocessors = 4
)

// Simulator is a driver with its devices. It is safe for concurrent use.
type Simulator struct {
	options Options

	mutex       sync.Mutex
	initialized bool
	devices     []*device
	current     map[int][]*device // Each OS thread has a stack of current contexts.
	details     map[driver.Result]string
	lastHandle  driver.Handle
	order       *rand.Rand

	allocations  int
	modules      int
	launches     int
	instructions int64
}

// device is the state of one device's primary context.
type device struct {
	handle     driver.Handle
	references int
	spoiled    *failure

	global    addressSpace
	usedBytes uint64
	shared    region
	clock     clock

	modules   map[driver.Handle]*module
	functions map[driver.Handle]*kernel
}

// New returns the driver of a fresh simulated device with the default options.
func New() *driver.Library {
	return NewWith(Options{}).Library()
}

// NewWith returns a fresh simulated machine.
func NewWith(options Options) *Simulator {
	options.Devices = max(cmp.Or(options.Devices, 1), 0)
	options.MemoryBytes = cmp.Or(options.MemoryBytes, min(2<<30, math.MaxInt))
	options.SharedBytes = cmp.Or(options.SharedBytes, 232448)
	options.Major = cmp.Or(options.Major, 9)
	options.WarpInstructions = cmp.Or(options.WarpInstructions, 50_000_000)
	s := &Simulator{
		options: options,
		current: map[int][]*device{},
		details: map[driver.Result]string{},
		order:   rand.New(rand.NewPCG(options.Seed, 0)),
	}
	for range options.Devices {
		s.devices = append(s.devices, new(device))
	}
	return s
}

// Library returns the simulator's driver functions. A test may replace some, for example to inject a failure.
func (s *Simulator) Library() *driver.Library {
	return &driver.Library{
		Init:                    s.initialize,
		GetErrorName:            errorName,
		GetErrorString:          s.errorString,
		DeviceGetCount:          s.deviceCount,
		DeviceGet:               s.deviceGet,
		DeviceGetName:           s.deviceName,
		DeviceGetAttribute:      s.deviceAttribute,
		DeviceTotalMem:          s.totalMemory,
		DevicePrimaryCtxRetain:  s.retain,
		DevicePrimaryCtxRelease: s.release,
		CtxPushCurrent:          s.pushContext,
		CtxPopCurrent:           s.popContext,
		CtxSynchronize:          s.synchronize,
		MemAlloc:                s.allocate,
		MemFree:                 s.free,
		MemcpyHtoD:              s.upload,
		MemcpyDtoH:              s.download,
		MemcpyDtoD:              s.copyOnDevice,
		MemsetD8:                s.fill,
		ModuleLoadDataEx:        s.loadModule,
		ModuleUnload:            s.unloadModule,
		ModuleGetFunction:       s.getFunction,
		FuncSetAttribute:        s.setFunctionAttribute,
		LaunchKernel:            s.launchKernel,
	}
}

// Allocations returns how many allocations have not been freed. Releasing the context does not hide a leak.
func (s *Simulator) Allocations() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.allocations
}

// Modules returns how many modules have not been unloaded. Releasing the context does not hide a leak.
func (s *Simulator) Modules() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.modules
}

// Launches returns how many launches have started.
func (s *Simulator) Launches() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.launches
}

// Instructions returns how many warp instructions have been executed.
func (s *Simulator) Instructions() int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.instructions
}

// newHandle never repeats a handle, so that a stale one is always refused.
func (s *Simulator) newHandle() driver.Handle {
	s.lastHandle++
	return s.lastHandle
}
