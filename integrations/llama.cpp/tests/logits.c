/* Usage: llama_logits MODEL OUTPUT [NAME=VALUE...]
 *
 * Runs fixed tokens through a model, in batches of several sizes, and writes all the logits as f32.
 * `option` below has the names. It loads back ends as llama.cpp's programs do. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llama.h"

static char **options;

static const char *option(const char *name, const char *otherwise)
{
    const size_t length = strlen(name);
    for (char **text = options; *text; text++)
        if (strncmp(*text, name, length) == 0 && (*text)[length] == '=')
            return *text + length + 1;
    return otherwise;
}

static int number(const char *name, int otherwise)
{
    const char *text = option(name, NULL);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static enum ggml_type type_named(const char *name)
{
    int type = 0;
    while (!ggml_type_name(type) || strcmp(ggml_type_name(type), name) != 0)
        GGML_ASSERT(++type < GGML_TYPE_COUNT);
    return type;
}

static void add_server(const char *endpoint)
{
    ggml_backend_reg_t (*const add)(const char *) = ggml_backend_reg_get_proc_address(
        ggml_backend_reg_by_name("RPC"), "ggml_backend_rpc_add_server");
    ggml_backend_register(add(endpoint));
}

static struct llama_context *open_context(struct llama_model *model)
{
    struct llama_context_params params = llama_context_default_params();
    params.n_seq_max = number("sequences", 1);
    params.n_ctx = 512 * params.n_seq_max;
    params.kv_unified = number("unified", 0);
    params.n_rs_seq = number("snapshots", 0);
    params.n_threads = number("threads", 2);
    params.n_threads_batch = number("batch_threads", params.n_threads);
    params.type_k = params.type_v = type_named(option("cache", "f16"));
    params.flash_attn_type = number("flash", LLAMA_FLASH_ATTN_TYPE_AUTO);
    params.offload_kqv = number("offload_cache", 1);
    struct llama_context *context = llama_init_from_model(model, params);
    GGML_ASSERT(context);
    if (option("lora", NULL)) {
        struct llama_adapter_lora *lora = llama_adapter_lora_init(model, option("lora", NULL));
        GGML_ASSERT(lora && llama_set_adapters_lora(context, &lora, 1, &(float){1}) == 0);
    }
    return context;
}

/* `count` more tokens for each sequence, so that theirs alternate in a unified cache. */
static void advance(struct llama_context *context, llama_pos first, int count, FILE *output)
{
    const int words = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    const int sequences = (int)llama_n_seq_max(context);
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    for (int sequence = 0; sequence < sequences; sequence++)
        for (llama_pos position = first; position < first + count; position++) {
            const llama_token token = (7919 * position + 104729 * sequence + 13) % words;
            const int32_t index = llama_batch_ext_add_token(batch, sequence, token);
            GGML_ASSERT(llama_batch_ext_set_pos(batch, index, &position) &&
                        llama_batch_ext_set_output_logits(batch, index, true));
        }
    GGML_ASSERT(llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0);
    for (int row = 0; row < sequences * count; row++)
        GGML_ASSERT(fwrite(llama_get_logits_ith(context, row), words * sizeof(float), 1, output));
    llama_batch_ext_free(batch);
}

int main(int count, char **arguments)
{
    GGML_ASSERT(count >= 3);
    options = arguments + 3;
    ggml_backend_load_all();
    llama_backend_init();
    for (char **text = options; *text; text++)
        if (strncmp(*text, "rpc=", 4) == 0)
            add_server(*text + 4);

    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = number("layers", params.n_gpu_layers);
    params.split_mode = number("split", params.split_mode);
    params.load_mode = number("mapped", 1) ? LLAMA_LOAD_MODE_AUTO : LLAMA_LOAD_MODE_NONE;
    struct llama_model *model = llama_model_load_from_file(arguments[1], params);
    FILE *output = fopen(arguments[2], "wb");
    GGML_ASSERT(model && output);
    struct llama_context *context = open_context(model);

    static const int sizes[] = {70, 1, 1, 1, 8, 1, 1, 33, 1};
    for (int i = 0, position = 0; i < (int)(sizeof sizes / sizeof *sizes); position += sizes[i++])
        advance(context, position, sizes[i], output);
    llama_free(context);
    llama_model_free(model);
    return fclose(output) != 0;
}
