package sim

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err mentions every one of the parts.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func open(t testing.TB, lib *driver.Library) *driver.Context {
	t.Helper()
	c, err := driver.Open(lib, 0)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// cudaTool returns the path of a file of the CUDA toolkit, and skips the test if there is no toolkit.
func cudaTool(t testing.TB, path string) string {
	t.Helper()
	prefix := os.Getenv("EDGEWISE_CUDA_TOOLS")
	if prefix == "" {
		t.Skip("EDGEWISE_CUDA_TOOLS is not set")
	}
	return filepath.Join(prefix, path)
}

// A rig fails its test at the first error of a context.
type rig struct {
	t testing.TB
	*driver.Context
}

// onSimulator runs body with the context of a simulator current.
func onSimulator(t testing.TB, s *Simulator, body func(r rig)) {
	t.Helper()
	c := open(t, s.Library())
	must(t, c.Do(func() error {
		body(rig{t, c})
		return nil
	}))
}

func (r rig) allocate(bytes int) uint64 {
	r.t.Helper()
	a, err := r.Allocate(bytes)
	must(r.t, err)
	return uint64(a)
}

func (r rig) load(ptx, entry string, sharedBytes int) *driver.Kernel {
	r.t.Helper()
	k, err := r.Load(ptx, entry, sharedBytes)
	must(r.t, err)
	return k
}

type element interface {
	uint8 | uint16 | int32 | uint32 | uint64 | float32 | float64
}

// put copies values to a new allocation.
func put[T element](r rig, values []T) uint64 {
	r.t.Helper()
	data, err := binary.Append(nil, binary.LittleEndian, values)
	must(r.t, err)
	a := r.allocate(len(data))
	must(r.t, r.Upload(driver.Address(a), data))
	return a
}

func get[T element](r rig, address uint64, count int) []T {
	r.t.Helper()
	values := make([]T, count)
	data := make([]byte, binary.Size(values))
	must(r.t, r.Download(data, driver.Address(address)))
	_, err := binary.Decode(data, binary.LittleEndian, values)
	must(r.t, err)
	return values
}

// prologue sets these registers for the body of a test's kernel:
//
//	%r0  the thread's index in its block    %d0  the first parameter     %d2  %d0 + 4*%r2
//	%r1  the block's index                  %d1  the second parameter    %d3  %d1 + 4*%r2
//	%r2  the thread's index in the grid     %r3  scratch + 4*%r0
const prologue = `.version 7.1
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 scratch[];
.const .align 8 .b64 table[2] = {0x4000000000000000, -1};
.visible .entry probe(.param .u64 p0, .param .u64 p1)
.maxntid 256, 1, 1
.minnctapersm 1
{
	.reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<10>; .reg .b64 %d<10>; .reg .f32 %f<10>; .reg .f64 %g<10>;
	ld.param.u64 %d0, [p0];
	ld.param.u64 %d1, [p1];
	mov.u32 %r0, %tid.x;
	mov.u32 %r1, %ctaid.x;
	mov.u32 %r2, %ntid.x;
	mad.lo.u32 %r2, %r1, %r2, %r0;
	mad.wide.u32 %d2, %r2, 4, %d0;
	mad.wide.u32 %d3, %r2, 4, %d1;
	mov.u32 %r3, scratch;
	mad.lo.u32 %r3, %r0, 4, %r3;
`

// probe returns a module whose kernel, also named probe, runs body after the prologue.
func probe(body string) string {
	return prologue + body + "\n\tret;\n}\n"
}

func sequence[T any](count int, value func(i int) T) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

// wantValues reports the first difference. It compares floats by their bits, but takes all NaNs as equal.
func wantValues[T element](t testing.TB, what string, got, want []T) {
	t.Helper()
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if (got[i] != want[i] || math.Signbit(g) != math.Signbit(w)) && (!math.IsNaN(g) || !math.IsNaN(w)) {
			t.Errorf("%s: element %d is %v, want %v", what, i, got[i], want[i])
			return
		}
	}
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
