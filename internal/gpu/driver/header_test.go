package driver

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// toolkitFile returns the path of a file for this machine in the CUDA toolkit, and skips the test if there is none.
func toolkitFile(t *testing.T, path string) string {
	t.Helper()
	prefix := os.Getenv("EDGEWISE_CUDA_TOOLS")
	if prefix == "" {
		t.Skip("EDGEWISE_CUDA_TOOLS is not set")
	}
	matches, err := filepath.Glob(filepath.Join(prefix, "targets", "*", path))
	if err != nil || len(matches) == 0 {
		t.Fatalf("%s has no targets/*/%s", prefix, path)
	}
	return matches[0]
}

// readHeader returns cuda.h without its comments.
func readHeader(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(toolkitFile(t, "include/cuda.h"))
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(string(text), "")
}

// firstMatch returns the first group of a pattern's first match, or "".
func firstMatch(text, pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// widthInC returns the size of a C type on a 64-bit Linux, following the header's typedefs. An unknown type has none.
func widthInC(header, name string) uintptr {
	if strings.HasSuffix(name, "*") {
		return 8
	}
	builtIn := map[string]uintptr{
		"char": 1, "unsigned char": 1, "int": 4, "unsigned int": 4, "size_t": 8, "unsigned long long": 8,
	}
	if width, ok := builtIn[name]; ok {
		return width
	}
	if definition := firstMatch(header, `typedef ([\w ]+\*?) ?\b`+name+`;`); definition != "" {
		return widthInC(header, strings.TrimSpace(definition))
	}
	if firstMatch(header, `(typedef enum)[^{;]*\{[^}]*\}\s*`+name+`;`) != "" {
		return 4
	}
	return 0
}

// sameWidth compares a Go type with a C type, and also what they point to, unless C leaves that open.
func sameWidth(header string, goType reflect.Type, cType string) bool {
	pointee, isPointer := strings.CutSuffix(cType, "*")
	pointee = strings.TrimSpace(pointee)
	switch {
	case !isPointer:
		return goType.Kind() != reflect.Pointer && goType.Size() == widthInC(header, cType)
	case strings.HasPrefix(pointee, "void"):
		return goType.Kind() == reflect.Pointer || goType.Kind() == reflect.UnsafePointer
	}
	return goType.Kind() == reflect.Pointer && sameWidth(header, goType.Elem(), pointee)
}

func TestSignaturesMatchTheHeader(t *testing.T) {
	header := readHeader(t)
	for field := range reflect.TypeFor[Library]().Fields() {
		name := "cu" + field.Name
		symbol := cmp.Or(firstMatch(header, `#define `+name+`\s+(?:\w+\()?(\w+)`), name)
		if got := field.Tag.Get("symbol"); got != symbol {
			t.Errorf("%s is bound to %s, but the header calls %s", name, got, symbol)
		}

		// The first prototype is the current one. Those of old versions follow at the end of the header.
		prototype := firstMatch(header, `CUresult CUDAAPI `+name+`\(([^)]*)\)`)
		parameters := strings.Split(strings.ReplaceAll(prototype, "const ", ""), ",")
		if prototype == "void" {
			parameters = nil
		}
		if prototype == "" || len(parameters) != field.Type.NumIn() {
			t.Errorf("%s is a %v, but the header has (%s)", name, field.Type, prototype)
			continue
		}
		for i, parameter := range parameters {
			cType := strings.TrimSpace(firstMatch(parameter, `(?s)^(.*[ *])\w+\s*$`))
			if !sameWidth(header, field.Type.In(i), cType) {
				t.Errorf("parameter %d of %s is a %v, but the header has %s", i, name, field.Type.In(i), cType)
			}
		}
		if field.Type.NumOut() != 1 || !sameWidth(header, field.Type.Out(0), "CUresult") {
			t.Errorf("%s does not return a CUresult", name)
		}
	}
}

func TestConstantsMatchTheHeader(t *testing.T) {
	header := readHeader(t)
	for name, value := range map[string]int64{
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":              int64(MultiprocessorCount),
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":          int64(ComputeCapabilityMajor),
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":          int64(ComputeCapabilityMinor),
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": int64(MaxSharedMemoryPerBlockOptin),
		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":       int64(MaxDynamicSharedSizeBytes),

		"CU_JIT_ERROR_LOG_BUFFER":               int64(JITErrorLogBuffer),
		"CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES":    int64(JITErrorLogBufferSizeBytes),
		"CU_LAUNCH_PARAM_END_AS_INT":            LaunchParamEnd,
		"CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT": LaunchParamBufferPointer,
		"CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT":    LaunchParamBufferSize,

		"CUDA_SUCCESS":                       int64(Success),
		"CUDA_ERROR_INVALID_VALUE":           int64(InvalidValue),
		"CUDA_ERROR_OUT_OF_MEMORY":           int64(OutOfMemory),
		"CUDA_ERROR_NOT_INITIALIZED":         int64(NotInitialized),
		"CUDA_ERROR_STUB_LIBRARY":            int64(StubLibrary),
		"CUDA_ERROR_NO_DEVICE":               int64(NoDevice),
		"CUDA_ERROR_INVALID_DEVICE":          int64(InvalidDevice),
		"CUDA_ERROR_INVALID_CONTEXT":         int64(InvalidContext),
		"CUDA_ERROR_INVALID_PTX":             int64(InvalidPTX),
		"CUDA_ERROR_INVALID_HANDLE":          int64(InvalidHandle),
		"CUDA_ERROR_NOT_FOUND":               int64(NotFound),
		"CUDA_ERROR_ILLEGAL_ADDRESS":         int64(IllegalAddress),
		"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": int64(LaunchOutOfResources),
		"CUDA_ERROR_LAUNCH_TIMEOUT":          int64(LaunchTimeout),
		"CUDA_ERROR_MISALIGNED_ADDRESS":      int64(MisalignedAddress),
		"CUDA_ERROR_LAUNCH_FAILED":           int64(LaunchFailed),
	} {
		literal := firstMatch(header, name+`\s+(?:=\s*)?(\d\w*)`)
		if want, err := strconv.ParseInt(literal, 0, 64); err != nil || value != want {
			t.Errorf("%s is %d, but the header has %q", name, value, literal)
		}
	}
}
