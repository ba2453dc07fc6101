/* Vector types and atomics: all that Cython cannot say by itself. vector.pxd documents each name. */
#ifndef AGGLO_VECTOR_H
#define AGGLO_VECTOR_H
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || FLT_EVAL_METHOD == 2 || \
    (defined(__GCC_IEC_559) && !__GCC_IEC_559)
#error "agglo needs IEEE 754 doubles: take the options that relax floating point out of CFLAGS."
#endif

#ifdef AGGLO_CHECKED
#define CHECKED 1
#else
#define CHECKED 0
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#if defined(__AVX512F__)
#define LANES 8
#define X86(name) _mm512_##name
#define WIDEN(v) _mm512_cvtps_pd(v)
#define lanes_upto(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)
#define flanes_upto(a, b) _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ)
#define where_less(a, b, yes, no) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes)
#else
#if defined(__AVX2__)
#define LANES 4
#define X86(name) _mm256_##name
#define WIDEN(v) _mm256_cvtps_pd(v)
#else
#define LANES 2
#define X86(name) _mm_##name
/* Not the operators: GCC 12 can crash on their 64-bit masks without SSE4. */
#define less_mask _mm_cmplt_pd
#define unequal_mask _mm_cmpneq_pd
#endif
#define lanes_upto(a, b) X86(movemask_pd)((vec)((a) <= (b)))
#define flanes_upto(a, b) X86(movemask_ps)((fvec)((a) <= (b)))
#endif
#define vsqrt X86(sqrt_pd)
#define vmin X86(min_pd)
#define vmax X86(max_pd)
#define fvmax X86(max_ps)
#ifdef __FMA__
#define multiply_add X86(fmadd_ps)
#define fused_difference(a, b) X86(fnmadd_pd)(b, X86(set1_pd)(1), a)
#endif
#define spin() _mm_pause()
#define VARIANTS "baseline x86-64-v3 x86-64-v4 x86-64-v4-vnni"
#define agglo_level() \
    (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && HAS("popcnt")) ? 0 \
     : !(HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl")) ? 1 \
     : !(HAS("avx512vnni") && HAS("avx512vpopcntdq")) ? 2 : 3)
#define HAS __builtin_cpu_supports

#elif defined(__GNUC__) && defined(__aarch64__)
#include <arm_neon.h>
#define LANES 2
#define lanes_upto(a, b) ((int)vaddvq_u64(vcleq_f64(a, b) & (uint64x2_t){1, 2}))
#define flanes_upto(a, b) ((int)vaddvq_u32(vcleq_f32(a, b) & (uint32x4_t){1, 2, 4, 8}))
#define vsqrt vsqrtq_f64
#define fvmax vmaxq_f32
#define multiply_add(a, b, c) vfmaq_f32(c, a, b)
#define spin() __asm__ volatile("yield")
#ifdef __linux__
#include <sys/auxv.h>
#define VARIANTS "baseline armv8-dotprod"
#define agglo_level() ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
#endif

#else
#define LANES 1
#define lanes_upto(a, b) ((a) <= (b))
#define flanes_upto(a, b) ((a) <= (b))
#define where_less(a, b, yes, no) ((a) < (b) ? (yes) : (no))
#define vsqrt sqrt
#define fvmax fmaxf
#define spin() ((void)0)
#endif

#ifndef VARIANTS
#define VARIANTS "baseline"
#define agglo_level() 0
#endif

#define TAG_MASK ((int64_t)0x3FFFFFFF)
#if LANES > 1
#define FLANES (2 * LANES)
typedef double vec __attribute__((vector_size(8 * LANES)));
typedef float fvec __attribute__((vector_size(8 * LANES)));
typedef int64_t vec_bits __attribute__((vector_size(8 * LANES)));
typedef uint64_t vec_words __attribute__((vector_size(8 * LANES)));
static inline vec tagged(vec a, int64_t tag) { return (vec)(((vec_bits)a & ~TAG_MASK) | tag); }
static inline vec vabs(vec a) { return (vec)((vec_bits)a & INT64_MAX); }
#else
#define FLANES 1
typedef double vec;
typedef float fvec;
typedef uint64_t vec_words;
#define vabs fabs
static inline vec tagged(vec a, int64_t tag) {
    union { double value; int64_t bits; } both = {a};
    both.bits = (both.bits & ~TAG_MASK) | tag;
    return both.value;
}
#endif

#ifndef less_mask
#define less_mask(a, b) ((a) < (b))
#define unequal_mask(a, b) ((a) != (b))
#endif
#ifndef where_less
static inline vec where_less(vec a, vec b, vec yes, vec no) {
    vec_bits less = (vec_bits)less_mask(a, b);
    return (vec)((less & (vec_bits)yes) | (~less & (vec_bits)no));
}
#endif
#if LANES > 1
static inline vec where_unequal(vec a, vec b, vec yes) {
    return (vec)((vec_bits)unequal_mask(a, b) & (vec_bits)yes);
}
#else
#define where_unequal(a, b, yes) ((a) != (b) ? (yes) : 0.0)
#endif
#ifndef vmin
static inline vec vmin(vec a, vec b) { return where_less(a, b, a, b); }
static inline vec vmax(vec a, vec b) { return where_less(b, a, a, b); }
#endif
#ifndef fused_difference
#define fused_difference(a, b) ((a) - (b))
#endif
#ifndef WIDEN
#define WIDEN(v) {v[0], v[1]}
#endif
#ifndef multiply_add
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#if LANES == 8
#define keep_lanes(bits, v) _mm512_mask_blend_pd(bits, _mm512_set1_pd(INFINITY), v)
#elif LANES == 1
#define keep_lanes(bits, v) ((bits) & 1 ? (v) : INFINITY)
#else
static inline vec keep_lanes(unsigned bits, vec v) {
    const vec_bits each = {1, 2,
#if LANES == 4
                           4, 8
#endif
    };
    vec_bits kept = (each & bits) == each;
    return (vec)((kept & (vec_bits)v) | (~kept & (vec_bits)(INFINITY - (vec){0})));
}
#endif

#if LANES == 1
#define runs_of(a, b, run, odd) (a)
#else
static inline __attribute__((always_inline)) vec runs_of(vec a, vec b, int run, int odd) {
    vec runs = a;
    _Pragma("GCC unroll 8") for (int k = 0; k < LANES; k++)
        runs[k] = (k & run ? b : a)[odd ? k | run : k & ~run];
    return runs;
}
#endif

/* Folds a vector in halves, in registers. */
#if LANES == 1
#define least_lane(v) (v)
#define lane_sum(v) (v)
#else
#define FOLD(type, lanes, v, combine) \
    _Pragma("GCC unroll 4") for (int k = lanes / 2; k; k /= 2) { \
        type swapped; \
        _Pragma("GCC unroll 16") for (int j = 0; j < lanes; j++) swapped[j] = v[j ^ k]; \
        v = combine; \
    } \
    return v[0]
static inline double least_lane(vec v) { FOLD(vec, LANES, v, vmin(v, swapped)); }
static inline float lane_sum(fvec v) { FOLD(fvec, FLANES, v, v + swapped); }
#endif

static inline vec splat(double x) { return x - (vec){0}; }
static inline double first_lane(vec v) { double x; memcpy(&x, &v, sizeof x); return x; }
static inline fvec fsplat(float x) { return x - (fvec){0}; }
static inline vec load(const double *p) { vec v; memcpy(&v, p, sizeof v); return v; }
static inline fvec fload(const float *p) { fvec v; memcpy(&v, p, sizeof v); return v; }
#if LANES > 1
typedef float half_fvec __attribute__((vector_size(4 * LANES)));
static inline vec load_floats(const float *p) {
    half_fvec v;
    memcpy(&v, p, sizeof v);
    vec wide = WIDEN(v);
    return wide;
}
static inline vec load_bytes(const uint64_t *words, int k) {
    const vec whole = splat(0x1p52); /* whose last bit counts ones */
    return (vec)(((vec_words)load((const double *)words) >> 8 * k & 255) | (vec_words)whole) - whole;
}
#else
#define load_bytes(words, k) ((double)(*(words) >> 8 * (k) & 255))
#define load_floats(p) ((double)*(p))
#endif
static inline vec add_words(vec sums, const uint64_t *words) {
    union { vec as_vec; vec_words as_words; } a = {sums}, b = {load((const double *)words)};
    a.as_words += b.as_words;
    return a.as_vec;
}
static inline void store(double *p, vec v) { memcpy(p, &v, sizeof v); }
static inline void fstore(float *p, fvec v) { memcpy(p, &v, sizeof v); }

#if LANES > 1
typedef int32_t eight_slots __attribute__((vector_size(32)));
static inline void shift_slots(int32_t *slots, int32_t place, int32_t slot) {
    const eight_slots lane = {0, 1, 2, 3, 4, 5, 6, 7};
    eight_slots own, before;
    memcpy(&own, slots, sizeof own);
    memcpy(&before, slots - 1, sizeof before);
    own = (own & (lane < place)) | (slot & (lane == place)) | (before & (lane > place));
    memcpy(slots, &own, sizeof own);
}
#else
static inline void shift_slots(int32_t *slots, int32_t place, int32_t slot) {
    for (int k = 7; k >= 0 && k >= place; k--) slots[k] = k == place ? slot : slots[k - 1];
}
#endif

#ifdef __GNUC__
static inline void prefetch(const void *p) { __builtin_prefetch(p, 0, 2); }
#define popcount __builtin_popcountll
#define lowest_bit __builtin_ctzll
#define atomic_get(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define atomic_swap(p, x) __atomic_exchange_n(p, x, __ATOMIC_ACQ_REL)
#define atomic_add(p, x) __atomic_fetch_add(p, x, __ATOMIC_ACQ_REL)
#define atomic_swap_if __sync_bool_compare_and_swap
#else
#include <intrin.h>
static inline void prefetch(const void *p) {}
#define popcount __popcnt64
static inline int lowest_bit(uint64_t bits) {
    unsigned long k;
    _BitScanForward64(&k, bits);
    return (int)k;
}
#define atomic_get(p) _InterlockedOr64(p, 0)
#define atomic_swap(p, x) _InterlockedExchange64(p, x)
#define atomic_add(p, x) _InterlockedExchangeAdd64(p, x)
#define atomic_swap_if(p, old, x) (_InterlockedCompareExchange64(p, x, old) == (old))
#endif

#if defined(__AVX512VNNI__)
#define FAST_BYTES 1
#define BYTE_OFFSET 128
static inline fvec add_byte_products(fvec sums, const float *word, fvec lanes) {
    /* Not the intrinsic, around which GCC 12 copies every sum. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(lanes), "v"(_mm512_set1_ps(*word)));
    return sums;
}
#elif defined(__ARM_FEATURE_DOTPROD)
#define FAST_BYTES 1
#define BYTE_OFFSET 0
static inline fvec add_byte_products(fvec sums, const float *word, fvec lanes) {
    return (fvec)vdotq_s32((int32x4_t)sums, (int8x16_t)lanes, (int8x16_t)vld1q_dup_f32(word));
}
#else
#define FAST_BYTES 0
#define BYTE_OFFSET 128
static fvec add_byte_products(fvec sums, const float *word, fvec lanes) {
    union { fvec all; int32_t each[FLANES]; uint8_t bytes[4 * FLANES]; } a = {sums}, b = {lanes};
    for (int k = 0; k < 4 * FLANES; k++) a.each[k / 4] += b.bytes[k] * ((const int8_t *)word)[k % 4];
    return a.all;
}
#endif
static inline fvec as_floats(fvec sums, int32_t surplus) {
#if LANES > 1
    typedef int32_t whole __attribute__((vector_size(8 * LANES)));
    return __builtin_convertvector((whole)sums - surplus, fvec);
#else
    union { float bits; int32_t whole; } both = {sums};
    return (float)(both.whole - surplus);
#endif
}

#if defined(__AVX512VPOPCNTDQ__)
static inline vec tally_common_bits(vec tally, uint64_t word, vec words) {
    return (vec)((__m512i)tally + _mm512_popcnt_epi64((__m512i)words & (int64_t)word));
}
#define tallied(tally) _mm512_cvtepi64_pd((__m512i)(tally))
#elif defined(__GNUC__) && defined(__aarch64__)
static inline vec tally_common_bits(vec tally, uint64_t word, vec words) {
    return (vec)((uint8x16_t)tally + vcntq_u8((uint8x16_t)((vec_words)words & word)));
}
#define tallied(tally) vcvtq_f64_u64(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8((uint8x16_t)(tally)))))
#elif LANES > 2
typedef __typeof__(X86(set1_epi8)(0)) ints;
static inline vec tally_common_bits(vec tally, uint64_t word, vec words) {
    const ints nibbles = X86(set1_epi8)(15), zero = {0}, u = zero + (int64_t)word, v = (ints)words;
    const ints ones = X86(unpacklo_epi64)(zero + 0x0302020102010100, zero + 0x0403030203020201);
    const ints high = X86(srli_epi16)(v, 4) & nibbles & X86(srli_epi16)(u, 4);
    return (vec)((ints)tally + X86(shuffle_epi8)(ones, v & nibbles & u)
                 + X86(shuffle_epi8)(ones, high));
}
static inline vec tallied(vec tally) {
    const ints whole = (ints)splat(0x1p52); /* whose last bit counts ones */
    return (vec)(whole + X86(sad_epu8)((ints)tally, (ints){0})) - (vec)whole;
}
#else
static inline vec tally_common_bits(vec tally, uint64_t word, vec words) {
    uint64_t counts[LANES], others[LANES];
    memcpy(counts, &tally, sizeof tally);
    memcpy(others, &words, sizeof words);
    for (int k = 0; k < LANES; k++) counts[k] += popcount(word & others[k]);
    memcpy(&tally, counts, sizeof tally);
    return tally;
}
static inline vec tallied(vec tally) {
    int64_t counts[LANES];
    double values[LANES];
    memcpy(counts, &tally, sizeof tally);
    for (int k = 0; k < LANES; k++) values[k] = (double)counts[k];
    return load(values);
}
#endif

#ifdef _WIN32
__declspec(dllimport) void __stdcall Sleep(unsigned long);
#define yield_core() Sleep(0)
#else
#include <sched.h>
#define yield_core() sched_yield()
#endif
#endif
