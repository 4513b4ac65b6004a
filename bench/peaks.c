/* Each loop is 12 independent chains, in assembly so that it needs no flags of its own. The values
 * in the registers do not matter to integer instructions. */
#include "bench/peaks.h"

#define EACH_CHAIN(text) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" text "\n.endr\n"

// NOLINTBEGIN(bugprone-macro-parentheses): `text` is a string literal.
#define PEAK_LOOP(name, multiply_adds, text)                                                       \
    static double name(int64_t iterations)                                                         \
    {                                                                                              \
        for (int64_t i = 0; i < iterations; i++)                                                   \
            __asm__ volatile(text : : : CLOBBERED);                                                \
        __asm__ volatile(TIDY_UP : : : CLOBBERED);                                                 \
        return 2.0 * 12 * (multiply_adds) * (double)iterations;                                    \
    }

/* Within an ISA and a class, `peaks` lists the slower loops first. */ // NOLINTEND(bugprone-macro-parentheses)

typedef struct {
    attnkit_isa isa;
    uint32_t features;
    ak_precision precision;
    peak_loop loop;
} peak;

#if defined(__x86_64__)

#define CLOBBERED                                                                                  \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",       \
        "xmm11", "xmm12"
#define TIDY_UP "vzeroupper"

/* Without VNNI, a product takes an addition too. Bytes are added in 16 bits, as short codes are. */
#define MULTIPLY_THEN_ADD(multiply, add, r)                                                        \
    EACH_CHAIN(multiply " %%" r "14, %%" r "15, %%" r "12\n" add " %%" r "12, %%" r "\\n, %%" r    \
                        "\\n")
#define DOT(dot, r) EACH_CHAIN(dot " %%" r "14, %%" r "15, %%" r "\\n")

PEAK_LOOP(avx2_int8, 32, MULTIPLY_THEN_ADD("vpmaddubsw", "vpaddw", "ymm"))
PEAK_LOOP(avx2_int16, 16, MULTIPLY_THEN_ADD("vpmaddwd", "vpaddd", "ymm"))
PEAK_LOOP(avx512_int8, 64, MULTIPLY_THEN_ADD("vpmaddubsw", "vpaddw", "zmm"))
PEAK_LOOP(avx512_int16, 32, MULTIPLY_THEN_ADD("vpmaddwd", "vpaddd", "zmm"))
PEAK_LOOP(avx_vnni_int8, 32, DOT("%{vex%} vpdpbusd", "ymm"))
PEAK_LOOP(avx_vnni_int16, 16, DOT("%{vex%} vpdpwssd", "ymm"))
PEAK_LOOP(avx512_vnni_int8, 64, DOT("vpdpbusd", "zmm"))
PEAK_LOOP(avx512_vnni_int16, 32, DOT("vpdpwssd", "zmm"))
PEAK_LOOP(avx512_bf16, 32, DOT("vdpbf16ps", "zmm"))

static const peak peaks[] = {
    {ATTNKIT_ISA_AVX2, 0, AK_PRECISION_INT8, avx2_int8},
    {ATTNKIT_ISA_AVX2, 0, AK_PRECISION_F16, avx2_int16},
    {ATTNKIT_ISA_AVX2, ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_INT8, avx_vnni_int8},
    {ATTNKIT_ISA_AVX2, ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_F16, avx_vnni_int16},
    {ATTNKIT_ISA_AVX512, 0, AK_PRECISION_INT8, avx512_int8},
    {ATTNKIT_ISA_AVX512, 0, AK_PRECISION_F16, avx512_int16},
    {ATTNKIT_ISA_AVX512, ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_INT8, avx512_vnni_int8},
    {ATTNKIT_ISA_AVX512, ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_F16, avx512_vnni_int16},
    {ATTNKIT_ISA_AVX512, ATTNKIT_CPU_AVX512_BF16, AK_PRECISION_BF16, avx512_bf16},
};

#elif defined(__aarch64__)

#define CLOBBERED "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11"
#define TIDY_UP ""

/* By their encodings, which assemblers take whatever the target: vN += v30 x v31. */
PEAK_LOOP(neon_int8, 8, EACH_CHAIN("smlal v\\n\\().8h, v30.8b, v31.8b"))
PEAK_LOOP(sdot_int8, 16, EACH_CHAIN(".inst 0x4e9f97c0 + \\n"))
PEAK_LOOP(smmla_int8, 32, EACH_CHAIN(".inst 0x4e9fa7c0 + \\n"))
PEAK_LOOP(bfmmla_bf16, 16, EACH_CHAIN(".inst 0x6e5fefc0 + \\n"))

static const peak peaks[] = {
    {ATTNKIT_ISA_NEON, 0, AK_PRECISION_INT8, neon_int8},
    {ATTNKIT_ISA_NEON, ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8, sdot_int8},
    {ATTNKIT_ISA_NEON, ATTNKIT_CPU_DOTPROD | ATTNKIT_CPU_I8MM, AK_PRECISION_INT8, smmla_int8},
    {ATTNKIT_ISA_NEON, ATTNKIT_CPU_BF16, AK_PRECISION_BF16, bfmmla_bf16},
};

#else

static const peak peaks[] = {{0}};

#endif

peak_loop narrow_peak_loop(attnkit_isa isa, const ak_descriptor *kernel)
{
    for (const peak *p = peaks; p < peaks + AK_COUNT_OF(peaks); p++)
        if (p->isa == isa && p->features == kernel->features && p->precision == kernel->precision)
            return p->loop;
    return NULL;
}

peak_loop fastest_peak_loop(attnkit_isa isa, uint64_t features, ak_precision precision)
{
    peak_loop fastest = NULL;
    for (const peak *p = peaks; p < peaks + AK_COUNT_OF(peaks); p++)
        if (p->isa == isa && (p->features & ~features) == 0 && p->precision == precision)
            fastest = p->loop;
    return fastest;
}
