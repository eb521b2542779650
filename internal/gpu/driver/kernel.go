package driver

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"structs"
	"unsafe"
)

// MaxParameters is the number of 64-bit parameters that fit the 4 KiB that every device accepts.
const MaxParameters = 512

// Kernel is a compiled entry point, with the module that holds it.
type Kernel struct {
	entry       string
	module      Handle
	function    Handle
	sharedBytes uint32
}

// Load compiles PTX and finds an entry point in it. Each launch gets sharedBytes of dynamic shared memory for a block.
func (c *Context) Load(ptx, entry string, sharedBytes int) (*Kernel, error) {
	if sharedBytes < 0 || sharedBytes > c.SharedBytes {
		return nil, fmt.Errorf("kernel %s needs %d bytes of shared memory, and %s has %d",
			entry, sharedBytes, c.Name, c.SharedBytes)
	}
	module, err := c.compile(ptx)
	if err != nil {
		return nil, fmt.Errorf("compiling kernel %s: %w", entry, err)
	}
	k := &Kernel{entry: entry, module: module, sharedBytes: uint32(sharedBytes)}
	err = c.lib.check("cuModuleGetFunction", c.lib.ModuleGetFunction(&k.function, module, CString(entry)))
	if err == nil && sharedBytes > DefaultSharedBytes {
		code := c.lib.FuncSetAttribute(k.function, MaxDynamicSharedSizeBytes, int32(sharedBytes))
		err = c.lib.check("cuFuncSetAttribute", code)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("loading kernel %s: %w", entry, err), c.Unload(k))
	}
	return k, nil
}

// compile returns a new module, or an error that includes the compiler's log.
func (c *Context) compile(ptx string) (Handle, error) {
	log := make([]byte, 8<<10)
	options := [...]JITOption{JITErrorLogBuffer, JITErrorLogBufferSizeBytes}
	values := struct {
		_    structs.HostLayout
		log  *byte
		size uintptr
	}{log: &log[0], size: uintptr(len(log) - 1)}

	var module Handle
	code := c.lib.ModuleLoadDataEx(&module, CString(ptx), uint32(len(options)), &options[0], unsafe.Pointer(&values))
	err := c.lib.check("cuModuleLoadDataEx", code)
	if err != nil && log[0] != 0 {
		err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(GoString(&log[0])))
	}
	return module, err
}

// Unload frees a kernel. Unloading twice does nothing.
func (c *Context) Unload(k *Kernel) error {
	module := k.module
	if module == 0 {
		return nil
	}
	k.module = 0
	k.function = 0
	return c.lib.check("cuModuleUnload", c.lib.ModuleUnload(module))
}

// launchBuffer holds what cuLaunchKernel reads through pointers. The driver copies it before returning, so one buffer
// serves every launch, and the caller's parameters can stay on its stack.
type launchBuffer struct {
	parameters [MaxParameters]uint64
	size       uintptr
	extra      LaunchExtra
}

// fill returns the last argument of cuLaunchKernel.
func (b *launchBuffer) fill(parameters []uint64) *LaunchExtra {
	if len(parameters) == 0 {
		return nil
	}
	b.size = uintptr(8 * copy(b.parameters[:], parameters))
	b.extra = LaunchExtra{
		BufferKey: LaunchParamBufferPointer,
		Buffer:    unsafe.Pointer(&b.parameters),
		SizeKey:   LaunchParamBufferSize,
		Size:      &b.size,
		End:       LaunchParamEnd,
	}
	return &b.extra
}

// Launch queues a kernel on the default stream, with a one-dimensional grid of one-dimensional blocks.
// Every parameter of the kernel must be 64 bits wide. A fault may be reported only by a later call.
func (c *Context) Launch(k *Kernel, blocks, threads int, parameters []uint64) error {
	switch {
	case k.function == 0:
		return fmt.Errorf("kernel %s is unloaded", k.entry)
	case len(parameters) > MaxParameters:
		return fmt.Errorf("kernel %s has %d parameters, and the limit is %d", k.entry, len(parameters), MaxParameters)
	case uint64(blocks) > math.MaxInt32 || uint64(threads) > math.MaxInt32:
		return fmt.Errorf("kernel %s cannot run %d blocks of %d threads", k.entry, blocks, threads)
	}
	extra := c.launch.fill(parameters)
	code := c.lib.LaunchKernel(k.function, uint32(blocks), 1, 1, uint32(threads), 1, 1, k.sharedBytes, 0, nil, extra)
	if err := c.lib.check("cuLaunchKernel", code); err != nil {
		return fmt.Errorf("launching kernel %s with %d blocks of %d threads: %w", k.entry, blocks, threads, err)
	}
	return nil
}
