// What the kernels share. They use no headers, so that NVRTC needs none.
//
// Except for the covariance, one thread solves one problem. Its arrays are interleaved with those
// of the other threads, so that a warp's accesses coalesce. All indices have 64 bits.

#ifndef REAL
#define REAL float  // the precision of samples and covariances
#endif

typedef long long Index;

template <class T> struct alignas(2 * sizeof(T)) Pair { T re, im; };
typedef Pair<REAL> Sample;
typedef Pair<double> Complex;

#define INLINE __device__ inline

INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }
INLINE double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

INLINE Complex widen(Sample a) { return {a.re, a.im}; }
INLINE Complex conj(Complex a) { return {a.re, -a.im}; }
INLINE double power(Complex a) { return a.re * a.re + a.im * a.im; }
INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE Complex operator*(Complex a, double b) { return {a.re * b, a.im * b}; }
INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
INLINE Complex operator/(Complex a, Complex b) { return a * conj(b) * (1 / power(b)); }
INLINE void operator+=(Complex& a, Complex b) { a = a + b; }
INLINE void operator-=(Complex& a, Complex b) { a = a - b; }

INLINE Complex cis(double radians) {
    Complex z;
    sincos(radians, &z.im, &z.re);
    return z;
}

INLINE Index thread_index() { return (Index)blockIdx.x * blockDim.x + threadIdx.x; }

// One problem's column of a table [length, batch].
template <class T> struct Column {
    T* top;
    Index batch;
    __device__ T& operator[](Index i) const { return top[i * batch]; }
    __device__ Column from(Index i) const { return {top + i * batch, batch}; }
};
