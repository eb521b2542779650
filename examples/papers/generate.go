package papers

//go:generate go run github.com/edgewise/edgewise/gen -o kernels -width 64 -autodiff -isa avx512
