#include "neon/vec.h"

enum { MOVE_BYTES = 16 };

#ifdef __aarch64__
enum { F16_KEEPS_PAYLOAD = true };
#else
enum { F16_KEEPS_PAYLOAD = false };
#endif

typedef uint8x16_t vec_bits;

AK_INLINE vec_bits load_bits(const char *x) { return vld1q_u8((const uint8_t *)x); }
AK_INLINE void store_bits(char *out, vec_bits bits) { vst1q_u8((uint8_t *)out, bits); }
AK_INLINE void move_vector(char *out, const char *x) { store_bits(out, load_bits(x)); }

AK_INLINE vec_bits load_lanes(const char *x, int64_t step)
{
    (void)step;
    return load_bits(x);
}

AK_INLINE void zip(int64_t bytes, vec_bits a, vec_bits b, vec_bits pair[2])
{
    AK_UNROLLED_FOR (i, 2) {
        if (bytes == 1)
            pair[i] = vzipq_u8(a, b).val[i];
        else if (bytes == 2)
            pair[i] = vreinterpretq_u8_u16(
                vzipq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)).val[i]);
        else if (bytes == 4)
            pair[i] = vreinterpretq_u8_u32(
                vzipq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)).val[i]);
        else
            pair[i] = i ? vcombine_u8(vget_high_u8(a), vget_high_u8(b))
                        : vcombine_u8(vget_low_u8(a), vget_low_u8(b));
    }
}

#include "generic/zip_transpose.h"

#include "generic/layout.h"

const ak_layout_kernels ak_layout_neon = {LAYOUT_KERNELS};
