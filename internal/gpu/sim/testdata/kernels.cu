// NVIDIA's compiler turns these kernels into PTX. Running that PTX guards against a misreading of the specification
// that the simulator and the emitter might share.

#define KERNEL extern "C" __global__ void

typedef long long i64;
typedef unsigned long long u64;

__device__ int threadInGrid() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A block sums the neighbours of one row, with a thread for each column.
KERNEL csrSum(const int *__restrict__ offsets, const int *__restrict__ columns, const float *__restrict__ x,
              float *out, i64 width) {
    for (int c = threadIdx.x; c < width; c += blockDim.x) {
        float sum = 0;
        for (int e = offsets[blockIdx.x]; e < offsets[blockIdx.x + 1]; e++)
            sum += x[columns[e] * width + c];
        out[blockIdx.x * width + c] = sum;
    }
}

// Eight lanes take the dot product of an edge's two rows of 32 floats. Groups without an edge leave early.
KERNEL edgeDot(const int *from, const int *to, const float4 *__restrict__ x, float *out, i64 edges) {
    int edge = threadInGrid() / 8, lane = threadIdx.x % 8;
    if (edge >= edges)
        return;
    float4 a = x[from[edge] * 8 + lane], b = x[to[edge] * 8 + lane];
    float sum = a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    unsigned members = 0xffu << (threadIdx.x & 24);
    for (int step = 4; step > 0; step /= 2)
        sum += __shfl_xor_sync(members, sum, step, 8);
    if (lane == 0)
        out[edge] = sum;
}

// Each thread writes what the four shuffles give it within segments of the given width.
KERNEL shuffles(int4 *out, i64 selector, i64 width) {
    int self = threadIdx.x;
    out[self] = make_int4(__shfl_sync(~0u, self, selector, width), __shfl_up_sync(~0u, self, selector, width),
                          __shfl_down_sync(~0u, self, selector, width), __shfl_xor_sync(~0u, self, selector, width));
}

// A block of 64 threads computes an 8 by 8 tile of the product of two n by n matrices.
KERNEL tiledProduct(const float *a, const float *b, float *out, i64 n) {
    __shared__ float left[8][8];
    extern __shared__ float right[];
    int tiles = (n + 7) / 8, y = threadIdx.x / 8, x = threadIdx.x % 8;
    int row = blockIdx.x / tiles * 8 + y, column = blockIdx.x % tiles * 8 + x;
    float sum = 0;
    for (int k = 0; k < n; k += 8) {
        left[y][x] = row < n && k + x < n ? a[row * n + k + x] : 0;
        right[y * 8 + x] = k + y < n && column < n ? b[(k + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 8; i++)
            sum = fmaf(left[y][i], right[i * 8 + x], sum);
        __syncthreads();
    }
    if (row < n && column < n)
        out[row * n + column] = sum;
}

__constant__ double coefficients[4] = {0.1, -2.5, 1e10, 3};

KERNEL doubles(const double *a, const double *b, double *out) {
    int i = threadInGrid();
    double x = a[i], y = b[i], *o = out + 12 * i;
    o[0] = x * y - x;
    o[1] = fma(x, y, coefficients[i % 4]);
    o[2] = x / y;
    o[3] = sqrt(fabs(x));
    o[4] = 1 / x;
    o[5] = floor(x);
    o[6] = rint(x);
    o[7] = trunc(x);
    o[8] = (float)x;
    o[9] = copysign(x, y);
    o[10] = fmin(x, y);
    o[11] = x >= y ? -x : y;
}

KERNEL singles(const float *a, const float *b, float *out) {
    int i = threadInGrid();
    float x = a[i], y = b[i], low, high, *o = out + 10 * i;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(low) : "f"(x), "f"(y));
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(high) : "f"(x), "f"(y));
    o[0] = fminf(x, y);
    o[1] = fmaxf(x, y);
    o[2] = low;
    o[3] = high;
    o[4] = copysignf(x, y);
    o[5] = x * y - x;
    o[6] = x / y;
    o[7] = sqrtf(x);
    o[8] = ceilf(x);
    o[9] = (x < y) + 2 * !(x <= y) + 4 * (x != y) + 8 * (x == y) + 16 * isnan(x);
}

// Each value makes a round trip through both 16-bit formats, which share a word on the way.
KERNEL halves(const float *x, unsigned *packed, float2 *out) {
    int i = threadInGrid();
    unsigned short h, b;
    unsigned word;
    float wide;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x[i]));
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(b) : "f"(x[i]));
    asm("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(h), "h"(b));
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low; }" : "=f"(wide) : "r"(word));
    packed[i] = word;
    out[i] = make_float2(wide, __uint_as_float(word & 0xffff0000));
}

// The first result is SplitMix64, and the others make the compiler divide, widen and shift with and without signs.
KERNEL integers(const u64 *keys, u64 *out, i64 divisor) {
    int i = threadInGrid();
    u64 z = keys[i] + 0x9e3779b97f4a7c15, *o = out + 10 * i;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    z ^= z >> 31;
    o[0] = z;
    o[1] = z % 1000003;
    o[2] = (i64)z / 7;
    o[3] = (i64)z % divisor;
    o[4] = (int)z / 10;
    o[5] = (unsigned)z / (unsigned)divisor;
    o[6] = (i64)z >> (i & 63);
    o[7] = __clzll(z >> (i & 63));
    o[8] = (short)z;
    o[9] = min((int)z, abs((int)(z >> 32)));
}

// Lanes leave the loop at different times and by different exits, and must all meet again for the shuffle.
KERNEL collatz(int *out, i64 limit) {
    u64 n = threadInGrid() + 1;
    int steps = 0;
    while (n != 1) {
        if (n % 2 == 0) {
            do {
                n /= 2;
                steps++;
            } while (n % 2 == 0);
        } else if (__builtin_expect(n > limit, 0)) {
            steps = -steps;
            break;
        } else {
            n = 3 * n + 1;
            steps++;
        }
    }
    out[threadInGrid()] = __shfl_xor_sync(~0u, steps, 1);
}
