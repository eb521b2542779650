//go:build amd64 || arm64

package driver

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
)

func wantNoDevice(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, ErrNoDevice) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want ErrNoDevice with %q", err, text)
	}
}

func TestMissingDriver(t *testing.T) {
	_, err := load(filepath.Join(t.TempDir(), "libcuda.so.1"))
	wantNoDevice(t, err, "no NVIDIA driver was found")
}

func TestStubHasEverySymbolAndNoDevice(t *testing.T) {
	lib, err := load(toolkitFile(t, "lib/stubs/libcuda.so"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = Open(lib, 0)
	wantNoDevice(t, err, "CUDA_ERROR_STUB_LIBRARY")

	// The launch is the one call that is bound by hand, and the one whose cost matters.
	c := &Context{lib: lib}
	var code Result
	allocations := testing.AllocsPerRun(100, func() {
		code = lib.LaunchKernel(1, 1, 1, 1, 32, 1, 1, 0, 0, nil, c.launch.fill([]uint64{1, 2, 3}))
	})
	if code != StubLibrary || allocations > 1 {
		t.Errorf("a launch returns %d and allocates %v times", code, allocations)
	}
}

// The callback receives the arguments as C would, and reads the extra options as the array of words that cuda.h shows.
func TestLaunchCrossesTheCBoundary(t *testing.T) {
	var scalars [10]uintptr
	var keys [3]uintptr
	var parameters []uint64
	callback := purego.NewCallback(func(
		function uintptr, gridX, gridY, gridZ, blockX, blockY, blockZ, shared uint32,
		stream, pointers uintptr, extra *[5]uintptr,
	) uintptr {
		scalars = [...]uintptr{
			function, uintptr(gridX), uintptr(gridY), uintptr(gridZ),
			uintptr(blockX), uintptr(blockY), uintptr(blockZ), uintptr(shared), stream, pointers,
		}
		keys = [...]uintptr{extra[0], extra[2], extra[4]}
		buffer := *(**uint64)(unsafe.Pointer(&extra[1]))
		size := **(**uintptr)(unsafe.Pointer(&extra[3]))
		parameters = slices.Clone(unsafe.Slice(buffer, size/8))
		return 0
	})
	c := &Context{lib: new(Library)}
	bindLaunch(c.lib, callback)

	want := []uint64{1 << 60, 2, 3}
	if err := c.Launch(&Kernel{function: 1 << 40, sharedBytes: 512}, 7, 96, want); err != nil {
		t.Fatal(err)
	}
	if scalars != [...]uintptr{1 << 40, 7, 1, 1, 96, 1, 1, 512, 0, 0} {
		t.Errorf("the scalar arguments are %v", scalars)
	}
	if keys != [...]uintptr{1, 2, 0} || !slices.Equal(parameters, want) {
		t.Errorf("the keys are %v, and the parameters %v", keys, parameters)
	}
}
