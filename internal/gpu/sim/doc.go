// Package sim is a simulated NVIDIA device for tests. It interprets PTX behind a [driver.Library], so the host code
// under test is the code that runs on a real device.
//
// The simulator is stricter than hardware, because a mistake that hardware happens to forgive is still a mistake.
// A launch fails with the kernel, PTX line, block and thread, and one of these kinds:
//
//	out of bounds       An access leaves its allocation, or the block's shared memory.
//	misaligned          An address is no multiple of the size of the access, which for a vector is the whole vector.
//	unwritten memory    A load reads bytes that nothing has written. A download of such bytes fails too.
//	race                Two threads touch the same bytes, one writes, and no barrier lies between them. Lanes of one
//	                    warp are no exception. It is also a race if ld.global.nc reads bytes that the launch writes.
//	divergent shuffle   A lane that the mask names has exited or is elsewhere, or a lane outside the mask takes part.
//	divergent barrier   Some threads of a block wait at a barrier, and others have exited or wait at another.
//	divergent branch    The lanes of a warp disagree at bra.uni.
//	runaway loop        A warp exceeds [Options.WarpInstructions].
//
// As on hardware, a fault spoils the context: later calls repeat the fault until the context is released.
//
// Only instructions with fully specified results are known. There are no approximations and no atomics, and float
// arithmetic must say .rn, since the driver's compiler is free to fuse it otherwise.
package sim
