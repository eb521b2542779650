//go:build amd64 || arm64

package sim

import (
	"os"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// compileC returns the PTX that NVRTC makes of a file. It skips the test if the CUDA toolkit is absent.
func compileC(t testing.TB, path string) string {
	t.Helper()
	library, err := purego.Dlopen(cudaTool(t, "lib/libnvrtc.so.13"), purego.RTLD_NOW)
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)

	var create func(program *uintptr, source, name string, headers int32, contents, names **byte) int32
	var compile func(program uintptr, count int32, options **byte) int32
	var destroy func(program *uintptr) int32
	purego.RegisterLibFunc(&create, library, "nvrtcCreateProgram")
	purego.RegisterLibFunc(&compile, library, "nvrtcCompileProgram")
	purego.RegisterLibFunc(&destroy, library, "nvrtcDestroyProgram")

	var program uintptr
	if code := create(&program, string(source), path, 0, nil, nil); code != 0 {
		t.Fatalf("nvrtcCreateProgram returned %d", code)
	}
	defer destroy(&program)

	output := func(getter string) string {
		var getSize func(program uintptr, size *uintptr) int32
		var getText func(program uintptr, text *byte) int32
		purego.RegisterLibFunc(&getSize, library, getter+"Size")
		purego.RegisterLibFunc(&getText, library, getter)
		var size uintptr
		if code := getSize(program, &size); code != 0 {
			t.Fatalf("%sSize returned %d", getter, code)
		}
		text := make([]byte, size+1)
		if code := getText(program, &text[0]); code != 0 {
			t.Fatalf("%s returned %d", getter, code)
		}
		return driver.GoString(&text[0])
	}

	// Without contraction, every float instruction says .rn, and its result can be compared bit for bit.
	options := []*byte{driver.CString("--gpu-architecture=compute_80"), driver.CString("--fmad=false")}
	if code := compile(program, int32(len(options)), &options[0]); code != 0 {
		t.Fatalf("nvrtcCompileProgram returned %d:\n%s", code, output("nvrtcGetProgramLog"))
	}
	return output("nvrtcGetPTX")
}
