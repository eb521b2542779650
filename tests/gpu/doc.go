// Package gpu tests and times package cuda: on the simulator, or with the flag -device on the first GPU.
//
// Its test binary needs no Go where it runs, only the repository's fixtures. peers.py times other libraries beside it.
package gpu
