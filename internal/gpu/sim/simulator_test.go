package sim

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

func TestProperties(t *testing.T) {
	want := driver.Properties{
		Name: "Edgewise simulator", Major: 9, Multiprocessors: 4, SharedBytes: 232448,
		MemoryBytes: min(2<<30, math.MaxInt),
	}
	if got := open(t, New()).Properties; got != want {
		t.Errorf("the default device is %+v", got)
	}

	c := open(t, NewWith(Options{MemoryBytes: 1000, SharedBytes: 65536, Major: 7, Minor: 5}).Library())
	if c.MemoryBytes != 1000 || c.SharedBytes != 65536 || c.Major != 7 || c.Minor != 5 {
		t.Errorf("the chosen device is %+v", c.Properties)
	}
	wantError(t, c.Do(func() error {
		_, err := c.Load(probe(""), "probe", 0)
		return err
	}), "sm_80 is higher than the device's sm_75")
}

func TestCallsNeedACurrentContext(t *testing.T) {
	lib := New()
	if code := lib.CtxSynchronize(); code != driver.NotInitialized {
		t.Errorf("a call before cuInit returns %d", code)
	}
	c := open(t, lib)
	must(t, c.Do(c.Synchronize))
	_, err := c.Allocate(4)
	wantError(t, err, "CUDA_ERROR_INVALID_CONTEXT")
}

func TestMemoryRunsOutAndLeaksAreCounted(t *testing.T) {
	s := NewWith(Options{MemoryBytes: 1000})
	onSimulator(t, s, func(r rig) {
		a := driver.Address(r.allocate(600))
		if _, err := r.Allocate(401); !errors.Is(err, driver.ErrOutOfMemory) {
			t.Errorf("allocating too much gives %v", err)
		}
		wantError(t, r.Free(a+4), "no allocation starts")
		must(t, r.Free(a))
		wantError(t, r.Free(a), "no allocation starts")
		r.allocate(1000)
		must(t, r.Unload(r.load(probe(""), "probe", 0)))
		r.load(probe(""), "probe", 0)
	})
	if s.Allocations() != 1 || s.Modules() != 1 {
		t.Errorf("%d allocations and %d modules leaked, want one of each", s.Allocations(), s.Modules())
	}
}

func TestBadTransfersAreRefused(t *testing.T) {
	onSimulator(t, NewWith(Options{}), func(r rig) {
		a, b := driver.Address(r.allocate(16)), driver.Address(r.allocate(32))
		wantError(t, r.Upload(a+1, make([]byte, 16)), "out of bounds")
		wantError(t, r.Download(make([]byte, 4), a-4), "out of bounds")
		wantError(t, r.Zero(a, 17), "out of bounds")
		wantError(t, r.Copy(a, b, 32), "out of bounds")
		wantError(t, r.Copy(b, a, 32), "out of bounds")
		wantError(t, r.Copy(b, b+8, 16), "overlaps")

		// A copy carries over which bytes are unwritten.
		must(t, r.Zero(a, 12))
		must(t, r.Zero(b, 32))
		must(t, r.Copy(b, a, 16))
		must(t, r.Download(make([]byte, 12), b))
		wantError(t, r.Download(make([]byte, 32), b), "unwritten memory: byte 12")
	})
}

func TestTransfersAcrossPagesMatchHostMemory(t *testing.T) {
	const size = 3*pageBytes + 5
	random := rand.New(rand.NewPCG(13, 14))
	noise := func(count int) []byte { return sequence(count, func(int) byte { return byte(random.Uint32()) }) }
	onSimulator(t, NewWith(Options{}), func(r rig) {
		source, want := noise(size), noise(size)
		a, b := put(r, source), put(r, want)
		for i := range 200 {
			length := random.IntN(size)
			from, to := random.IntN(size-length+1), random.IntN(size-length+1)
			at := driver.Address(b) + driver.Address(to)
			switch i % 3 {
			case 0:
				must(t, r.Copy(at, driver.Address(a)+driver.Address(from), length))
				copy(want[to:], source[from:from+length])
			case 1:
				must(t, r.Zero(at, length))
				clear(want[to : to+length])
			case 2:
				copy(want[to:], noise(length))
				must(t, r.Upload(at, want[to:to+length]))
			}
			if !bytes.Equal(get[byte](r, b, size), want) {
				t.Fatalf("memory differs after transfer %d", i)
			}
		}
	})
}

func TestBadLaunchesAreRefused(t *testing.T) {
	s := NewWith(Options{})
	onSimulator(t, s, func(r rig) {
		parameters := []uint64{0, 0}
		k := r.load(probe(""), "probe", 0)
		wantError(t, r.Launch(k, 0, 32, parameters), "cannot have 0 blocks")
		wantError(t, r.Launch(k, 1, 0, parameters), "1 to 256 threads")
		wantError(t, r.Launch(k, 1, 257, parameters), "1 to 256 threads")
		wantError(t, r.Launch(k, 1, 32, parameters[:1]), "takes 16 bytes of parameters, not 8")
		unbounded := r.load(replaced(".maxntid 256, 1, 1", "", ""), "probe", 0)
		wantError(t, r.Launch(unbounded, 1, 1025, parameters), "1 to 1024 threads")
		must(t, r.Launch(unbounded, 3, 1024, parameters))
	})
	// The prologue has ten instructions and the probe adds a ret.
	if s.Launches() != 1 || s.Instructions() != 3*32*11 {
		t.Errorf("%d launches executed %d instructions", s.Launches(), s.Instructions())
	}
}

func TestLargeSharedMemoryNeedsTheAttribute(t *testing.T) {
	launch := func(lib *driver.Library) error {
		c := open(t, lib)
		return c.Do(func() error {
			k := rig{t, c}.load(probe("st.shared.u32 [%r3+99996], 1;"), "probe", 100000)
			return c.Launch(k, 1, 1, []uint64{0, 0})
		})
	}
	must(t, launch(New()))

	lib := New()
	lib.FuncSetAttribute = func(driver.Handle, driver.FunctionAttribute, int32) driver.Result { return driver.Success }
	wantError(t, launch(lib), "exceed the kernel's limit of 49152")
}

// Lanes may reach a shuffle or a barrier late, by way of code that lies after it.
func TestLanesWaitForThoseAtHigherAddresses(t *testing.T) {
	const body = `
		and.b32 %r4, %r0, 1; setp.ne.u32 %p0, %r4, 0; mov.u32 %r5, %r0;
		@%p0 bra first;
	shuffle: shfl.sync.bfly.b32 %r5, %r5, 1, 31, -1;
		@!%p0 bra second;
	barrier: bar.sync 0;
		st.global.u32 [%d3], %r5; ret;
	first: add.u32 %r5, %r5, 1000; bra shuffle;
	second: add.u32 %r5, %r5, 1000; bra barrier;`
	onSimulator(t, NewWith(Options{}), func(r rig) {
		out := r.allocate(4 * 64)
		must(t, r.Launch(r.load(probe(body), "probe", 0), 1, 64, []uint64{0, out}))
		want := sequence(64, func(i int) int32 { return int32(i ^ 1 + pick(i%2 == 0, 2000, 0)) })
		wantValues(t, "values", get[int32](r, out, 64), want)
	})
}

func TestShuffledOrders(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 16))
	for n := 1; n < 100; n++ {
		if got := slices.Sorted(shuffled(n, random)); !slices.Equal(got, sequence(n, func(i int) int { return i })) {
			t.Fatalf("shuffling %d numbers visits %v", n, got)
		}
	}
	first := slices.Collect(shuffled(50, random))
	if slices.Equal(first, slices.Collect(shuffled(50, random))) {
		t.Errorf("the order is %v twice", first)
	}
}
