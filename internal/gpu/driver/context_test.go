package driver_test

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/sim"
)

// increment adds one to a word for each thread.
const increment = `.version 7.1
.target sm_80
.address_size 64
.visible .entry increment(.param .u64 words)
{
	.reg .b32 %r<2>;
	.reg .b64 %d<1>;
	ld.param.u64 %d0, [words];
	mov.u32 %r0, %tid.x;
	mad.wide.u32 %d0, %r0, 4, %d0;
	ld.global.u32 %r1, [%d0];
	add.u32 %r1, %r1, 1;
	st.global.u32 [%d0], %r1;
	ret;
}`

func Example() {
	// A program calls driver.Load in place of sim.New.
	c, err := driver.Open(sim.New(), 0)
	if err != nil {
		log.Fatal(err)
	}
	words := []byte{10, 0, 0, 0, 20, 0, 0, 0}
	err = c.Do(func() error {
		k, err := c.Load(increment, "increment", 0)
		if err != nil {
			return err
		}
		a, err := c.Allocate(len(words))
		if err != nil {
			return err
		}
		return errors.Join(c.Upload(a, words), c.Launch(k, 1, 2, []uint64{uint64(a)}), c.Download(words, a))
	})
	fmt.Println(words[0], words[4], errors.Join(err, c.Close()))
	// Output: 11 21 <nil>
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// inContext runs body inside Do.
func inContext(t *testing.T, lib *driver.Library, body func(c *driver.Context)) {
	t.Helper()
	c, err := driver.Open(lib, 0)
	must(t, err)
	must(t, c.Do(func() error {
		body(c)
		return nil
	}))
	must(t, c.Close())
}

func TestOpenWithoutTheDevice(t *testing.T) {
	for _, test := range []struct{ devices, ordinal int }{{-1, 0}, {1, 1}, {2, -1}} {
		_, err := driver.Open(sim.NewWith(sim.Options{Devices: test.devices}).Library(), test.ordinal)
		if !errors.Is(err, driver.ErrNoDevice) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestDoAfterClose(t *testing.T) {
	c, err := driver.Open(sim.New(), 0)
	must(t, err)
	must(t, c.Close())
	must(t, c.Close())
	wantError(t, c.Do(c.Synchronize), "closed")
}

func TestErrorsCarryTheDriversWords(t *testing.T) {
	inContext(t, sim.NewWith(sim.Options{MemoryBytes: 100}).Library(), func(c *driver.Context) {
		_, err := c.Allocate(101)
		wantError(t, err, "cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY: out of memory")
		if !errors.Is(err, driver.ErrOutOfMemory) || errors.Is(c.Free(1), driver.ErrOutOfMemory) {
			t.Error("ErrOutOfMemory must match exhaustion, and nothing else")
		}
	})

	lib := sim.New()
	lib.CtxSynchronize = func() driver.Result { return 12345 }
	inContext(t, lib, func(c *driver.Context) {
		wantError(t, c.Synchronize(), "cuCtxSynchronize: error 12345")
	})
}

func TestEmptyAndNegativeSizes(t *testing.T) {
	inContext(t, sim.New(), func(c *driver.Context) {
		a, err := c.Allocate(0)
		must(t, errors.Join(err, c.Upload(a, nil), c.Download(nil, a), c.Copy(a, a, 0), c.Zero(a, 0), c.Free(a)))

		_, err = c.Allocate(-1)
		wantError(t, err, "negative")
		wantError(t, c.Copy(a, a, -1), "negative")
		wantError(t, c.Zero(a, -1), "negative")
	})
}

func TestBadKernelsLeakNothing(t *testing.T) {
	s := sim.NewWith(sim.Options{})
	inContext(t, s.Library(), func(c *driver.Context) {
		_, err := c.Load(strings.Replace(increment, "add.u32", "add.u33", 1), "increment", 0)
		wantError(t, err, `line 12: unknown instruction "add.u33"`)
		_, err = c.Load(increment, "decrement", 0)
		wantError(t, err, "CUDA_ERROR_NOT_FOUND")
		_, err = c.Load(increment, "increment", c.SharedBytes+1)
		wantError(t, err, "bytes of shared memory")

		k, err := c.Load(increment, "increment", c.SharedBytes)
		must(t, err)
		wantError(t, c.Launch(k, -1, 1, nil), "cannot run -1 blocks")
		wantError(t, c.Launch(k, 1, 1, make([]uint64, driver.MaxParameters+1)), "513 parameters")
		must(t, errors.Join(c.Unload(k), c.Unload(k)))
		wantError(t, c.Launch(k, 1, 1, nil), "unloaded")
	})
	if s.Modules() != 0 {
		t.Errorf("%d modules leaked", s.Modules())
	}
}

func TestGoroutinesShareContexts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the simulator tells threads apart only on Linux")
	}
	const goroutines, launches = 4, 50
	lib := sim.NewWith(sim.Options{Devices: 2}).Library()
	var group sync.WaitGroup
	var checks []func() error
	for ordinal := range 2 {
		c, err := driver.Open(lib, ordinal)
		must(t, err)
		var k *driver.Kernel
		var a driver.Address
		must(t, c.Do(func() error {
			var loading, allocating error
			k, loading = c.Load(increment, "increment", 0)
			a, allocating = c.Allocate(4)
			return errors.Join(loading, allocating, c.Zero(a, 4))
		}))
		launch := func() error {
			runtime.Gosched()
			return c.Launch(k, 1, 1, []uint64{uint64(a)})
		}
		for range goroutines {
			group.Go(func() {
				for range launches {
					if err := c.Do(launch); err != nil {
						t.Error(err)
					}
				}
			})
		}
		checks = append(checks, func() error {
			count := make([]byte, 1)
			err := c.Do(func() error { return c.Download(count, a) })
			if count[0] != goroutines*launches {
				t.Errorf("device %d counted %d launches", ordinal, count[0])
			}
			return errors.Join(err, c.Close())
		})
	}
	group.Wait()
	for _, check := range checks {
		must(t, check())
	}
}
