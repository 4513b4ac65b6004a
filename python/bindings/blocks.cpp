/* attnkit.dequantize and attnkit.quantize. */
#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

nb::object dequantize(nb::handle blocks, nb::handle format, nb::object out)
{
    Call call({"x", "blocks"});
    attnkit_copy_args args{};
    args.x = call.input("blocks", blocks, to_block_format("format", format));
    args.out = call.result("out", out, ATTNKIT_F32, args.x.rank, args.x.shape);
    call.run(attnkit_copy, args);
    return out;
}

/* The shape of the uint8 array that holds the blocks of `x`. */
attnkit_tensor bytes_for(attnkit_tensor x, attnkit_dtype format)
{
    if (x.rank == 0)
        fail(PyExc_ValueError, "x: expected an array with a last axis to cut into blocks");
    int64_t &size = x.shape[x.rank - 1];
    const int64_t bytes = attnkit_dtype_bytes(format, size);
    if (bytes < 0)
        fail(PyExc_ValueError, "x: a row of %lld values is no multiple of the %s block of %d",
             static_cast<long long>(size), attnkit_dtype_name(format),
             static_cast<int>(attnkit_dtype_block_values(format)));
    size = bytes;
    return x;
}

nb::object quantize(nb::handle x, nb::handle format, nb::object out)
{
    Call call;
    attnkit_copy_args args{};
    const Contents blocks = to_block_format("format", format);
    if (blocks.format != ATTNKIT_Q8_0 && blocks.format != ATTNKIT_Q4_0)
        fail(PyExc_ValueError, "format: %s can only be decoded; quantize takes q8_0 and q4_0",
             attnkit_dtype_name(blocks.format));
    args.x = call.input("x", x);
    if (args.x.dtype != ATTNKIT_F32 && args.x.dtype != ATTNKIT_F16 && args.x.dtype != ATTNKIT_BF16)
        fail(PyExc_TypeError, "x: expected an array of %s", FLOATS.dtypes);
    const attnkit_tensor bytes = bytes_for(args.x, blocks.format);
    if (out.is_none())
        call.result("out", out, DTYPE_BYTES, bytes.rank, bytes.shape);
    args.out = call.output("out", out, blocks);
    call.run(attnkit_copy, args);
    return out;
}

/* The values and the bytes in one block. */
nb::tuple block_size(nb::handle format)
{
    const attnkit_dtype dtype = to_block_format("format", format).format;
    const int64_t values = attnkit_dtype_block_values(dtype);
    return nb::make_tuple(values, attnkit_dtype_bytes(dtype, values));
}

} // namespace

void bind_blocks(nb::module_ &module)
{
    define(module, "dequantize", dequantize);
    define(module, "block_size", block_size);
    define(module, "quantize", quantize);
}

} // namespace ak
