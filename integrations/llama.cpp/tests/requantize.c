/* Usage: llama_requantize INPUT OUTPUT FORM
 *
 * llama-quantize --allow-requantize, but without the minutes that its libraries take to compile. */
#include <string.h>

#include "llama.h"

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        enum llama_ftype type;
    } forms[] = {{"BF16", LLAMA_FTYPE_MOSTLY_BF16},     {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
                 {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},     {"Q5_1", LLAMA_FTYPE_MOSTLY_Q5_1},
                 {"Q3_K_M", LLAMA_FTYPE_MOSTLY_Q3_K_M}, {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M},
                 {"Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M}, {"IQ4_NL", LLAMA_FTYPE_MOSTLY_IQ4_NL},
                 {"F32", LLAMA_FTYPE_ALL_F32}};
    GGML_ASSERT(count == 4);
    size_t chosen = 0;
    while (strcmp(forms[chosen].name, arguments[3]) != 0)
        GGML_ASSERT(++chosen < sizeof forms / sizeof *forms);
    llama_backend_init();
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = forms[chosen].type;
    params.allow_requantize = true;
    return llama_model_quantize(arguments[1], arguments[2], &params) != 0;
}
