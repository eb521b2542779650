package sim

import (
	"iter"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

const maxThreadsPerBlock = 1024

// A launch is a running grid. Its blocks run one after another.
type launch struct {
	device     *device
	kernel     *kernel
	parameters []byte
	blocks     int
	threads    int
	order      *rand.Rand
	warpLimit  int

	block        int
	idle         []*registerFile
	instructions int64
}

func (s *Simulator) launchKernel(
	function driver.Handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
	stream driver.Handle, parameters *unsafe.Pointer, extra *driver.LaunchExtra,
) driver.Result {
	return s.withKernel(function, func(d *device, k *kernel) *failure {
		switch {
		case gridY != 1 || gridZ != 1 || blockY != 1 || blockZ != 1 || stream != 0 || parameters != nil:
			return fail(driver.InvalidValue, "only one dimension, stream 0 and a parameter buffer are simulated")
		case gridX == 0 || gridX > math.MaxInt32:
			return fail(driver.InvalidValue, "a grid cannot have %d blocks", gridX)
		case blockX == 0 || uint64(blockX) > k.maxThreads:
			return fail(driver.InvalidValue, "a block must have 1 to %d threads", k.maxThreads)
		case uint64(sharedBytes) > k.dynamicSharedLimit:
			return fail(driver.InvalidValue, "%d bytes of dynamic shared memory exceed the kernel's limit of %d",
				sharedBytes, k.dynamicSharedLimit)
		}
		buffer, f := parameterBuffer(k, extra)
		if f != nil {
			return f
		}
		l := &launch{
			device:     d,
			kernel:     k,
			parameters: buffer,
			blocks:     int(gridX),
			threads:    int(blockX),
			order:      s.order,
			warpLimit:  s.options.WarpInstructions,
		}
		d.startLaunch()
		d.shared.resize(k.staticSharedBytes + uint64(sharedBytes))
		d.spoiled = l.run()
		s.launches++
		s.instructions += l.instructions
		return d.spoiled
	})
}

// parameterBuffer returns a copy of a launch's parameters, padded as a page is.
func parameterBuffer(k *kernel, extra *driver.LaunchExtra) ([]byte, *failure) {
	var given []byte
	if extra != nil {
		if extra.BufferKey != driver.LaunchParamBufferPointer || extra.SizeKey != driver.LaunchParamBufferSize ||
			extra.End != driver.LaunchParamEnd {
			return nil, fail(driver.InvalidValue, "the keys of the launch's extra options are unknown")
		}
		given = unsafe.Slice((*byte)(extra.Buffer), *extra.Size)
	}
	if uint64(len(given)) != k.parameterBytes {
		return nil, fail(driver.LaunchOutOfResources, "the kernel takes %d bytes of parameters, not %d",
			k.parameterBytes, len(given))
	}
	return slices.Concat(given, make([]byte, 8)), nil
}

func (l *launch) run() *failure {
	defer l.releaseRegisters()
	warps := make([]warp, (l.threads+warpSize-1)/warpSize)
	for block := range shuffled(l.blocks, l.order) {
		l.block = block
		if f := l.runBlock(warps); f != nil {
			return f
		}
	}
	return nil
}

// shuffled yields the numbers below n in a random order. It needs no memory, so a grid may be as large as it likes.
func shuffled(n int, random *rand.Rand) iter.Seq[int] {
	return func(yield func(int) bool) {
		// By the Hull-Dobell theorem, this generator visits every number below a power of two once.
		period := uint64(1) << bits.Len(uint(n-1))
		multiplier := random.Uint64()<<2 | 1
		increment := random.Uint64() | 1
		x := random.Uint64()
		for range period {
			x = (x*multiplier + increment) % period
			if x < uint64(n) && !yield(int(x)) {
				return
			}
		}
	}
}

// runBlock runs every warp up to the next barrier, phase after phase, until all have exited.
func (l *launch) runBlock(warps []warp) *failure {
	for i := range warps {
		warps[i].reset(l, i*warpSize)
	}
	l.device.clock.startBlock()
	for {
		if !l.device.clock.startPhase(l.threads) {
			return warps[0].fault(runaway, warps[0].waitsAt(), 0, "the launch has too many blocks and barriers")
		}
		for i := range shuffled(len(warps), l.order) {
			if f := warps[i].run(); f != nil {
				return f
			}
		}
		first := slices.IndexFunc(warps, func(w warp) bool { return len(w.paths) > 0 })
		if first < 0 {
			return nil
		}
		barrier := warps[first].paths[0].pc
		for i := range warps {
			if f := warps[i].passBarrier(barrier); f != nil {
				return f
			}
		}
	}
}
