<abi-corpus version='2.1' soname='libattnkit.so.0'>
  <elf-function-symbols>
    <elf-symbol name='attnkit_attention' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_attention_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_attention_workspace_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_bias_add_transform_20314' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_bias_add_transform_20314_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_causal_conv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_causal_conv_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_causal_conv_workspace_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_cpu_features' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_destroy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_init' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_isa' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_set_workspace' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_context_threads' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_copy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_copy_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_cpu_feature_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_dtype_block_values' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_dtype_bytes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_dtype_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_gemm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_gemm_out_form' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_gemm_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_gemm_workspace_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_isa_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_isa_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_kv_append' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_kv_append_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_last_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_last_kernel' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_layer_norm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_layer_norm_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_linear_attention' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_linear_attention_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_linear_attention_workspace_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_merge_attention' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_merge_attention_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_pack_weights' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_pack_weights_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_packed_weights_form' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_rms_norm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_rms_norm_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_rope' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_rope_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_set_host_threads' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_set_num_threads' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_split_qkv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_split_qkv_backward' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_split_qkv_backward_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_split_qkv_heads' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_split_qkv_heads_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_split_qkv_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_status_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_step_kind_of' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_step_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_1d' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_2d' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_3d' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_4d' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_5d' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_is_aligned' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_permute' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_select' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_slice' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_split_axis' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_transpose' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_tensor_view' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_transform4d_0213' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_transform4d_0213_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_transform_0213' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_transform_0213_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_unpack_weights' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='attnkit_version' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='context.c' language='LANG_C11'>
    <enum-decl name='attnkit_isa' id='325a0dc5'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ATTNKIT_ISA_DEFAULT' value='0'/>
      <enumerator name='ATTNKIT_ISA_SCALAR' value='1'/>
      <enumerator name='ATTNKIT_ISA_AVX2' value='2'/>
      <enumerator name='ATTNKIT_ISA_AVX512' value='3'/>
      <enumerator name='ATTNKIT_ISA_NEON' value='4'/>
    </enum-decl>
    <class-decl name='attnkit_context_options' size-in-bits='320' is-struct='yes' visibility='default' id='3dcb668f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='isa' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='threads' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='parallel_for' type-id='8fbd3e66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='disabled_cpu_features' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_context_options' type-id='3dcb668f' id='0ff69bc4'/>
    <typedef-decl name='attnkit_isa' type-id='325a0dc5' id='0df2ee71'/>
    <pointer-type-def type-id='b448c14c' size-in-bits='64' id='34887392'/>
    <qualified-type-def type-id='0ff69bc4' const='yes' id='da3f1894'/>
    <pointer-type-def type-id='da3f1894' size-in-bits='64' id='4f53f31a'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <function-decl name='attnkit_context_create' mangled-name='attnkit_context_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_create'>
      <parameter type-id='4f53f31a'/>
      <parameter type-id='34887392'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_context_init' mangled-name='attnkit_context_init' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_init'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='4f53f31a'/>
      <parameter type-id='34887392'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_context_set_workspace' mangled-name='attnkit_context_set_workspace' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_set_workspace'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_context_destroy' mangled-name='attnkit_context_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_destroy'>
      <parameter type-id='b448c14c'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='attnkit_context_isa' mangled-name='attnkit_context_isa' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_isa'>
      <parameter type-id='910bb871'/>
      <return type-id='0df2ee71'/>
    </function-decl>
    <function-decl name='attnkit_context_cpu_features' mangled-name='attnkit_context_cpu_features' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_cpu_features'>
      <parameter type-id='910bb871'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_context_threads' mangled-name='attnkit_context_threads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_context_threads'>
      <parameter type-id='910bb871'/>
      <return type-id='3ff5601b'/>
    </function-decl>
    <function-type size-in-bits='64' id='8570a21a'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='3ff5601b'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='54fbc378'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='2c904cd0'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='defaults.c' language='LANG_C11'>
    <function-decl name='attnkit_set_num_threads' mangled-name='attnkit_set_num_threads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_set_num_threads'>
      <parameter type-id='3ff5601b'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_set_host_threads' mangled-name='attnkit_set_host_threads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_set_host_threads'>
      <parameter type-id='3ff5601b'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='features.c' language='LANG_C11'>
    <function-decl name='attnkit_cpu_feature_name' mangled-name='attnkit_cpu_feature_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_cpu_feature_name'>
      <parameter type-id='9c313c2d'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='isa.c' language='LANG_C11'>
    <function-decl name='attnkit_isa_supported' mangled-name='attnkit_isa_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_isa_supported'>
      <parameter type-id='0df2ee71'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='attnkit_isa_name' mangled-name='attnkit_isa_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_isa_name'>
      <parameter type-id='0df2ee71'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='descriptor.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <function-decl name='attnkit_last_kernel' mangled-name='attnkit_last_kernel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_last_kernel'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='dtype.c' language='LANG_C11'>
    <enum-decl name='attnkit_dtype' id='1fdb7142'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ATTNKIT_NONE' value='0'/>
      <enumerator name='ATTNKIT_F32' value='1'/>
      <enumerator name='ATTNKIT_F16' value='2'/>
      <enumerator name='ATTNKIT_BF16' value='3'/>
      <enumerator name='ATTNKIT_BOOL' value='4'/>
      <enumerator name='ATTNKIT_I32' value='5'/>
      <enumerator name='ATTNKIT_I64' value='6'/>
      <enumerator name='ATTNKIT_Q8_0' value='7'/>
      <enumerator name='ATTNKIT_Q4_0' value='8'/>
      <enumerator name='ATTNKIT_Q5_0' value='9'/>
      <enumerator name='ATTNKIT_Q4_K' value='10'/>
      <enumerator name='ATTNKIT_Q5_K' value='11'/>
      <enumerator name='ATTNKIT_Q6_K' value='12'/>
    </enum-decl>
    <type-decl name='long int' size-in-bits='64' id='95e97e5e'/>
    <typedef-decl name='__int64_t' type-id='95e97e5e' id='0c9942d2'/>
    <typedef-decl name='attnkit_dtype' type-id='1fdb7142' id='380db276'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <function-decl name='attnkit_dtype_bytes' mangled-name='attnkit_dtype_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_dtype_bytes'>
      <parameter type-id='380db276'/>
      <parameter type-id='9da381c4'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='attnkit_dtype_block_values' mangled-name='attnkit_dtype_block_values' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_dtype_block_values'>
      <parameter type-id='380db276'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='attnkit_dtype_name' mangled-name='attnkit_dtype_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_dtype_name'>
      <parameter type-id='380db276'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='error.c' language='LANG_C11'>
    <enum-decl name='attnkit_status' id='1cf070ac'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ATTNKIT_OK' value='0'/>
      <enumerator name='ATTNKIT_ERROR_ARGUMENT' value='1'/>
      <enumerator name='ATTNKIT_ERROR_SHAPE' value='2'/>
      <enumerator name='ATTNKIT_ERROR_DTYPE' value='3'/>
      <enumerator name='ATTNKIT_ERROR_OVERLAP' value='4'/>
      <enumerator name='ATTNKIT_ERROR_LIMIT' value='5'/>
      <enumerator name='ATTNKIT_ERROR_UNSUPPORTED' value='6'/>
      <enumerator name='ATTNKIT_ERROR_MEMORY' value='7'/>
      <enumerator name='ATTNKIT_ERROR_BUSY' value='8'/>
    </enum-decl>
    <typedef-decl name='attnkit_status' type-id='1cf070ac' id='a9b6e148'/>
    <function-decl name='attnkit_last_error' mangled-name='attnkit_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_last_error'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='attnkit_status_name' mangled-name='attnkit_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_status_name'>
      <parameter type-id='a9b6e148'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='tensor.c' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5f'/>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='384' id='2de31ed9'>
      <subrange length='6' type-id='f0981eeb' id='52fa524b'/>
    </array-type-def>
    <class-decl name='attnkit_tensor' size-in-bits='896' is-struct='yes' visibility='default' id='88fbda76'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='' type-id='ac5ab595' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='rank' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='shape' type-id='2de31ed9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='strides' type-id='2de31ed9' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5f' id='33f57a65'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='attnkit_tensor' type-id='88fbda76' id='a8d8a67f'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <union-decl name='__anonymous_union__' size-in-bits='64' is-anonymous='yes' visibility='default' id='ac5ab595'>
      <data-member access='public'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='data_storage' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </union-decl>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='attnkit_tensor_is_aligned' mangled-name='attnkit_tensor_is_aligned' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_is_aligned'>
      <parameter type-id='a8d8a67f'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='version.c' language='LANG_C11'>
    <function-decl name='attnkit_version' mangled-name='attnkit_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_version'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='views.c' language='LANG_C11'>
    <qualified-type-def type-id='3ff5601b' const='yes' id='922df12b'/>
    <pointer-type-def type-id='922df12b' size-in-bits='64' id='1f526493'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <function-decl name='attnkit_tensor_view' mangled-name='attnkit_tensor_view' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_view'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='380db276'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='505bed1a'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_1d' mangled-name='attnkit_tensor_1d' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_1d'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='380db276'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_2d' mangled-name='attnkit_tensor_2d' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_2d'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='380db276'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_3d' mangled-name='attnkit_tensor_3d' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_3d'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='380db276'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_4d' mangled-name='attnkit_tensor_4d' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_4d'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='380db276'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_5d' mangled-name='attnkit_tensor_5d' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_5d'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='380db276'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_permute' mangled-name='attnkit_tensor_permute' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_permute'>
      <parameter type-id='a8d8a67f'/>
      <parameter type-id='1f526493'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_transpose' mangled-name='attnkit_tensor_transpose' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_transpose'>
      <parameter type-id='a8d8a67f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='3ff5601b'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_slice' mangled-name='attnkit_tensor_slice' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_slice'>
      <parameter type-id='a8d8a67f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_select' mangled-name='attnkit_tensor_select' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_select'>
      <parameter type-id='a8d8a67f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
    <function-decl name='attnkit_tensor_split_axis' mangled-name='attnkit_tensor_split_axis' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_tensor_split_axis'>
      <parameter type-id='a8d8a67f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <return type-id='a8d8a67f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='attention.c' language='LANG_C11'>
    <type-decl name='float' size-in-bits='32' id='a6c45d85'/>
    <class-decl name='ak_executor' size-in-bits='320' is-struct='yes' naming-typedef-id='5e53cf30' visibility='default' id='c4153a6f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='threads' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='parallel_for' type-id='8fbd3e66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='user_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='min_work_per_thread' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='large_work_per_lane' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_attention_args' size-in-bits='12096' is-struct='yes' visibility='default' id='2b164e09'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='q' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='k' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='v' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='lse' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='mask' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5440'>
        <var-decl name='kv_lens' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6336'>
        <var-decl name='q_offsets' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='7232'>
        <var-decl name='alibi_slopes' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='8128'>
        <var-decl name='sinks' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9024'>
        <var-decl name='q_starts' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9920'>
        <var-decl name='kv_starts' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10816'>
        <var-decl name='page_table' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11712'>
        <var-decl name='q_offset' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11776'>
        <var-decl name='window' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11840'>
        <var-decl name='window_ahead' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11904'>
        <var-decl name='scale' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11936'>
        <var-decl name='softcap' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='11968'>
        <var-decl name='head_mapping' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12000'>
        <var-decl name='causal' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12008'>
        <var-decl name='invert_scale' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12016'>
        <var-decl name='has_scale' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12024'>
        <var-decl name='has_q_offset' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12032'>
        <var-decl name='precision' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12064'>
        <var-decl name='reserved' type-id='d351502e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_context' size-in-bits='1472' is-struct='yes' visibility='default' id='0f512016'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kernels' type-id='226c9b85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='executor' type-id='5e53cf30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='workspace' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='workspace_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='owns_workspace' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1416'>
        <var-decl name='owns_itself' type-id='c894953d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='ak_executor' type-id='c4153a6f' id='5e53cf30'/>
    <typedef-decl name='ak_kernels' type-id='0563e954' id='226c9b85'/>
    <typedef-decl name='attnkit_attention_args' type-id='2b164e09' id='21e22650'/>
    <typedef-decl name='attnkit_context' type-id='0f512016' id='55e12331'/>
    <typedef-decl name='attnkit_parallel_for_fn' type-id='b939bcc2' id='8fbd3e66'/>
    <typedef-decl name='attnkit_task_fn' type-id='dc62c7f4' id='2c904cd0'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='32' id='d351502e'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <pointer-type-def type-id='55e12331' size-in-bits='64' id='b448c14c'/>
    <qualified-type-def type-id='21e22650' const='yes' id='b5388320'/>
    <pointer-type-def type-id='b5388320' size-in-bits='64' id='51f648be'/>
    <qualified-type-def type-id='55e12331' const='yes' id='b8f2b041'/>
    <pointer-type-def type-id='b8f2b041' size-in-bits='64' id='910bb871'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='54fbc378' size-in-bits='64' id='b939bcc2'/>
    <pointer-type-def type-id='8570a21a' size-in-bits='64' id='dc62c7f4'/>
    <class-decl name='ak_kernels' is-struct='yes' naming-typedef-id='226c9b85' visibility='default' is-declaration-only='yes' id='0563e954'/>
    <function-decl name='attnkit_attention' mangled-name='attnkit_attention' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_attention'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='51f648be'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_attention_supported' mangled-name='attnkit_attention_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_attention_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='51f648be'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_attention_workspace_size' mangled-name='attnkit_attention_workspace_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_attention_workspace_size'>
      <parameter type-id='910bb871'/>
      <parameter type-id='51f648be'/>
      <parameter type-id='78c01427'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='check.c' language='LANG_C11'>
    <enum-decl name='attnkit_step_kind' id='dc38323b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ATTNKIT_STEP_KIND_UNKNOWN' value='0'/>
      <enumerator name='ATTNKIT_STEP_KIND_UNARY' value='1'/>
      <enumerator name='ATTNKIT_STEP_KIND_BINARY' value='2'/>
      <enumerator name='ATTNKIT_STEP_KIND_OUTPUT' value='3'/>
    </enum-decl>
    <enum-decl name='attnkit_step_op' id='54234882'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ATTNKIT_STEP_ADD' value='1'/>
      <enumerator name='ATTNKIT_STEP_SUB' value='2'/>
      <enumerator name='ATTNKIT_STEP_MUL' value='3'/>
      <enumerator name='ATTNKIT_STEP_DIV' value='4'/>
      <enumerator name='ATTNKIT_STEP_MAX' value='5'/>
      <enumerator name='ATTNKIT_STEP_MIN' value='6'/>
      <enumerator name='ATTNKIT_STEP_POW' value='7'/>
      <enumerator name='ATTNKIT_STEP_RELU' value='8'/>
      <enumerator name='ATTNKIT_STEP_GELU' value='9'/>
      <enumerator name='ATTNKIT_STEP_GELU_TANH' value='10'/>
      <enumerator name='ATTNKIT_STEP_SILU' value='11'/>
      <enumerator name='ATTNKIT_STEP_SIGMOID' value='12'/>
      <enumerator name='ATTNKIT_STEP_SOFTPLUS' value='13'/>
      <enumerator name='ATTNKIT_STEP_TANH' value='14'/>
      <enumerator name='ATTNKIT_STEP_EXP' value='15'/>
      <enumerator name='ATTNKIT_STEP_ERF' value='16'/>
      <enumerator name='ATTNKIT_STEP_FLOOR' value='17'/>
      <enumerator name='ATTNKIT_STEP_STORE' value='18'/>
    </enum-decl>
    <typedef-decl name='attnkit_step_kind' type-id='dc38323b' id='824e242f'/>
    <typedef-decl name='attnkit_step_op' type-id='54234882' id='da662c1e'/>
    <function-decl name='attnkit_step_name' mangled-name='attnkit_step_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_step_name'>
      <parameter type-id='da662c1e'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='attnkit_step_kind_of' mangled-name='attnkit_step_kind_of' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_step_kind_of'>
      <parameter type-id='da662c1e'/>
      <return type-id='824e242f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='gemm.c' language='LANG_C11'>
    <class-decl name='attnkit_epilogue_step' size-in-bits='960' is-struct='yes' visibility='default' id='38b4c132'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='op' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='scalar' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tensor' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_gemm_args' size-in-bits='4864' is-struct='yes' visibility='default' id='80c9e983'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='a' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='b' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='bias' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='' type-id='ac5ab596' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3712'>
        <var-decl name='' type-id='ac5ab597' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3776'>
        <var-decl name='epilogue_count' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3808'>
        <var-decl name='epilogue_step_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3840'>
        <var-decl name='alpha' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3872'>
        <var-decl name='beta' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3904'>
        <var-decl name='transpose_a' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3912'>
        <var-decl name='transpose_b' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3920'>
        <var-decl name='has_alpha' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3928'>
        <var-decl name='has_beta' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3936'>
        <var-decl name='precision' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3968'>
        <var-decl name='b_index' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c'/>
    <typedef-decl name='attnkit_epilogue_step' type-id='38b4c132' id='45c74d2d'/>
    <typedef-decl name='attnkit_gemm_args' type-id='80c9e983' id='c3b84d34'/>
    <typedef-decl name='attnkit_packed_weights' type-id='b8b13dfd' id='7b2ee754'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <union-decl name='__anonymous_union__2' size-in-bits='64' is-anonymous='yes' visibility='default' id='ac5ab597'>
      <data-member access='public'>
        <var-decl name='epilogue' type-id='c18d9dd5' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='epilogue_storage' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </union-decl>
    <union-decl name='__anonymous_union__1' size-in-bits='64' is-anonymous='yes' visibility='default' id='ac5ab596'>
      <data-member access='public'>
        <var-decl name='packed_b' type-id='fd731c2a' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='packed_b_storage' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </union-decl>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <pointer-type-def type-id='a8d8a67f' size-in-bits='64' id='80b412ac'/>
    <qualified-type-def type-id='45c74d2d' const='yes' id='157723dd'/>
    <pointer-type-def type-id='157723dd' size-in-bits='64' id='c18d9dd5'/>
    <qualified-type-def type-id='c3b84d34' const='yes' id='72f39c44'/>
    <pointer-type-def type-id='72f39c44' size-in-bits='64' id='637f412a'/>
    <qualified-type-def type-id='7b2ee754' const='yes' id='e3c53544'/>
    <pointer-type-def type-id='e3c53544' size-in-bits='64' id='fd731c2a'/>
    <class-decl name='attnkit_packed_weights' is-struct='yes' visibility='default' is-declaration-only='yes' id='b8b13dfd'/>
    <function-decl name='attnkit_gemm' mangled-name='attnkit_gemm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_gemm'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='637f412a'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_gemm_supported' mangled-name='attnkit_gemm_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_gemm_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='637f412a'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_gemm_out_form' mangled-name='attnkit_gemm_out_form' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_gemm_out_form'>
      <parameter type-id='910bb871'/>
      <parameter type-id='637f412a'/>
      <parameter type-id='80b412ac'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_gemm_workspace_size' mangled-name='attnkit_gemm_workspace_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_gemm_workspace_size'>
      <parameter type-id='910bb871'/>
      <parameter type-id='637f412a'/>
      <parameter type-id='78c01427'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='packing.c' language='LANG_C11'>
    <class-decl name='attnkit_pack_weights_args' size-in-bits='1024' is-struct='yes' visibility='default' id='d73dd2ac'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='b' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='transpose_b' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='968'>
        <var-decl name='reserved' type-id='d3490169' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='992'>
        <var-decl name='precision' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_unpack_weights_args' size-in-bits='1024' is-struct='yes' visibility='default' id='7c5e5059'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='' type-id='ac5ab596' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_pack_weights_args' type-id='d73dd2ac' id='e26ace43'/>
    <typedef-decl name='attnkit_unpack_weights_args' type-id='7c5e5059' id='19c6f23e'/>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='24' id='d3490169'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <qualified-type-def type-id='e26ace43' const='yes' id='e1b45773'/>
    <pointer-type-def type-id='e1b45773' size-in-bits='64' id='a7e5811b'/>
    <pointer-type-def type-id='fd731c2a' size-in-bits='64' id='fc351400'/>
    <qualified-type-def type-id='19c6f23e' const='yes' id='9006824e'/>
    <pointer-type-def type-id='9006824e' size-in-bits='64' id='1e3f436c'/>
    <function-decl name='attnkit_pack_weights' mangled-name='attnkit_pack_weights' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_pack_weights'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='a7e5811b'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc351400'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_pack_weights_size' mangled-name='attnkit_pack_weights_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_pack_weights_size'>
      <parameter type-id='910bb871'/>
      <parameter type-id='a7e5811b'/>
      <parameter type-id='78c01427'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_unpack_weights' mangled-name='attnkit_unpack_weights' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_unpack_weights'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='1e3f436c'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='weights.c' language='LANG_C11'>
    <function-decl name='attnkit_packed_weights_form' mangled-name='attnkit_packed_weights_form' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_packed_weights_form'>
      <parameter type-id='fd731c2a'/>
      <parameter type-id='80b412ac'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='splits.c' language='LANG_C11'>
    <class-decl name='attnkit_split_qkv_args' size-in-bits='3840' is-struct='yes' visibility='default' id='b65ddba0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='packed' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='q' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='k' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='v' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='q_dim' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3712'>
        <var-decl name='k_dim' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3776'>
        <var-decl name='v_dim' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_split_qkv_backward_args' size-in-bits='3648' is-struct='yes' visibility='default' id='3c021424'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dq' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='dk' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='dv' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_split_qkv_heads_args' size-in-bits='4032' is-struct='yes' visibility='default' id='4bbac0f0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='packed' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='q' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='k' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='v' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='q_dim' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3712'>
        <var-decl name='k_dim' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3776'>
        <var-decl name='v_dim' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3840'>
        <var-decl name='heads' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3904'>
        <var-decl name='kv_heads' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3968'>
        <var-decl name='per_group' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3976'>
        <var-decl name='reserved' type-id='d3538ec5' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_split_qkv_args' type-id='b65ddba0' id='ea387c29'/>
    <typedef-decl name='attnkit_split_qkv_backward_args' type-id='3c021424' id='dddc06bf'/>
    <typedef-decl name='attnkit_split_qkv_heads_args' type-id='4bbac0f0' id='3b58daad'/>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='56' id='d3538ec5'>
      <subrange length='7' type-id='f0981eeb' id='16fc326e'/>
    </array-type-def>
    <qualified-type-def type-id='ea387c29' const='yes' id='c5667f59'/>
    <pointer-type-def type-id='c5667f59' size-in-bits='64' id='335aa209'/>
    <qualified-type-def type-id='dddc06bf' const='yes' id='fd87842f'/>
    <pointer-type-def type-id='fd87842f' size-in-bits='64' id='2154d3df'/>
    <qualified-type-def type-id='3b58daad' const='yes' id='a2ae251d'/>
    <pointer-type-def type-id='a2ae251d' size-in-bits='64' id='4f249595'/>
    <function-decl name='attnkit_split_qkv' mangled-name='attnkit_split_qkv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_split_qkv'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='335aa209'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_split_qkv_backward' mangled-name='attnkit_split_qkv_backward' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_split_qkv_backward'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='2154d3df'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_split_qkv_heads' mangled-name='attnkit_split_qkv_heads' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_split_qkv_heads'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='4f249595'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_split_qkv_supported' mangled-name='attnkit_split_qkv_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_split_qkv_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='335aa209'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_split_qkv_backward_supported' mangled-name='attnkit_split_qkv_backward_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_split_qkv_backward_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='2154d3df'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_split_qkv_heads_supported' mangled-name='attnkit_split_qkv_heads_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_split_qkv_heads_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='4f249595'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='transforms.c' language='LANG_C11'>
    <class-decl name='attnkit_bias_add_transform_20314_args' size-in-bits='2752' is-struct='yes' visibility='default' id='75ccff04'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='bias' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_copy_args' size-in-bits='2752' is-struct='yes' visibility='default' id='257b2566'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='bias' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_transform4d_0213_args' size-in-bits='1856' is-struct='yes' visibility='default' id='e0da0bc0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_transform_0213_args' size-in-bits='1920' is-struct='yes' visibility='default' id='22ab3fd0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='heads' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_bias_add_transform_20314_args' type-id='75ccff04' id='5e55f93f'/>
    <typedef-decl name='attnkit_copy_args' type-id='257b2566' id='f8fbe701'/>
    <typedef-decl name='attnkit_transform4d_0213_args' type-id='e0da0bc0' id='22912c33'/>
    <typedef-decl name='attnkit_transform_0213_args' type-id='22ab3fd0' id='d2f02a03'/>
    <qualified-type-def type-id='5e55f93f' const='yes' id='4c1a036f'/>
    <pointer-type-def type-id='4c1a036f' size-in-bits='64' id='11f3259f'/>
    <qualified-type-def type-id='f8fbe701' const='yes' id='260816d1'/>
    <pointer-type-def type-id='260816d1' size-in-bits='64' id='d9bc2d21'/>
    <qualified-type-def type-id='22912c33' const='yes' id='19f488c3'/>
    <pointer-type-def type-id='19f488c3' size-in-bits='64' id='c4f386cb'/>
    <qualified-type-def type-id='d2f02a03' const='yes' id='6f07fe73'/>
    <pointer-type-def type-id='6f07fe73' size-in-bits='64' id='2295661b'/>
    <function-decl name='attnkit_copy' mangled-name='attnkit_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_copy'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='d9bc2d21'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_transform_0213' mangled-name='attnkit_transform_0213' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_transform_0213'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='2295661b'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_bias_add_transform_20314' mangled-name='attnkit_bias_add_transform_20314' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_bias_add_transform_20314'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='11f3259f'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_transform4d_0213' mangled-name='attnkit_transform4d_0213' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_transform4d_0213'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='c4f386cb'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_copy_supported' mangled-name='attnkit_copy_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_copy_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='d9bc2d21'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_transform_0213_supported' mangled-name='attnkit_transform_0213_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_transform_0213_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='2295661b'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_bias_add_transform_20314_supported' mangled-name='attnkit_bias_add_transform_20314_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_bias_add_transform_20314_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='11f3259f'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_transform4d_0213_supported' mangled-name='attnkit_transform4d_0213_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_transform4d_0213_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='c4f386cb'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='attention.c' language='LANG_C11'>
    <class-decl name='attnkit_linear_attention_args' size-in-bits='10944' is-struct='yes' visibility='default' id='e775f911'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='q' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='k' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='v' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='decay' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='log_decay' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5440'>
        <var-decl name='beta' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6336'>
        <var-decl name='state_in' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='7232'>
        <var-decl name='state_out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='8128'>
        <var-decl name='q_starts' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9024'>
        <var-decl name='state_slots' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9920'>
        <var-decl name='scale' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9952'>
        <var-decl name='head_mapping' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9984'>
        <var-decl name='normalize_qk' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='9992'>
        <var-decl name='has_scale' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10000'>
        <var-decl name='reserved' type-id='0f562bd0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10048'>
        <var-decl name='save_slots' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_linear_attention_args' type-id='e775f911' id='62c61f4e'/>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='48' id='0f562bd0'>
      <subrange length='6' type-id='f0981eeb' id='52fa524b'/>
    </array-type-def>
    <qualified-type-def type-id='62c61f4e' const='yes' id='8d1559be'/>
    <pointer-type-def type-id='8d1559be' size-in-bits='64' id='ac9c03fc'/>
    <function-decl name='attnkit_linear_attention' mangled-name='attnkit_linear_attention' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_linear_attention'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='ac9c03fc'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_linear_attention_supported' mangled-name='attnkit_linear_attention_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_linear_attention_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='ac9c03fc'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_linear_attention_workspace_size' mangled-name='attnkit_linear_attention_workspace_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_linear_attention_workspace_size'>
      <parameter type-id='910bb871'/>
      <parameter type-id='ac9c03fc'/>
      <parameter type-id='78c01427'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='causal_conv.c' language='LANG_C11'>
    <class-decl name='attnkit_causal_conv_args' size-in-bits='8192' is-struct='yes' visibility='default' id='e1cfa8fb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='weight' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='bias' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='state_in' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='state_out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5440'>
        <var-decl name='q_starts' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6336'>
        <var-decl name='state_slots' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='7232'>
        <var-decl name='activation' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='7264'>
        <var-decl name='reserved' type-id='d351502e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='7296'>
        <var-decl name='save_slots' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_causal_conv_args' type-id='e1cfa8fb' id='736f4806'/>
    <qualified-type-def type-id='736f4806' const='yes' id='9dface76'/>
    <pointer-type-def type-id='9dface76' size-in-bits='64' id='0dd2dad4'/>
    <function-decl name='attnkit_causal_conv' mangled-name='attnkit_causal_conv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_causal_conv'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='0dd2dad4'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_causal_conv_supported' mangled-name='attnkit_causal_conv_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_causal_conv_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='0dd2dad4'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_causal_conv_workspace_size' mangled-name='attnkit_causal_conv_workspace_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_causal_conv_workspace_size'>
      <parameter type-id='910bb871'/>
      <parameter type-id='0dd2dad4'/>
      <parameter type-id='78c01427'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='norm.c' language='LANG_C11'>
    <class-decl name='attnkit_layer_norm_args' size-in-bits='4608' is-struct='yes' visibility='default' id='73c2f585'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='weight' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='bias' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='residual' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='eps' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4576'>
        <var-decl name='has_eps' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4584'>
        <var-decl name='reserved' type-id='d3490169' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='attnkit_rms_norm_args' size-in-bits='3712' is-struct='yes' visibility='default' id='74d468fe'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='weight' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='residual' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='eps' type-id='a6c45d85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3680'>
        <var-decl name='has_eps' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3688'>
        <var-decl name='reserved' type-id='d3490169' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_layer_norm_args' type-id='73c2f585' id='85d9ded2'/>
    <typedef-decl name='attnkit_rms_norm_args' type-id='74d468fe' id='5f075fb5'/>
    <qualified-type-def type-id='85d9ded2' const='yes' id='0e9f25e2'/>
    <pointer-type-def type-id='0e9f25e2' size-in-bits='64' id='cc8879d8'/>
    <qualified-type-def type-id='5f075fb5' const='yes' id='015b8805'/>
    <pointer-type-def type-id='015b8805' size-in-bits='64' id='521761fd'/>
    <function-decl name='attnkit_rms_norm' mangled-name='attnkit_rms_norm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_rms_norm'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='521761fd'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_layer_norm' mangled-name='attnkit_layer_norm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_layer_norm'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='cc8879d8'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_rms_norm_supported' mangled-name='attnkit_rms_norm_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_rms_norm_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='521761fd'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_layer_norm_supported' mangled-name='attnkit_layer_norm_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_layer_norm_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='cc8879d8'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='kv_append.c' language='LANG_C11'>
    <class-decl name='attnkit_kv_append_args' size-in-bits='4544' is-struct='yes' visibility='default' id='b38c41d9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='k_cache' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='v_cache' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='k' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='v' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='slots' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_kv_append_args' type-id='b38c41d9' id='c8b66bf0'/>
    <qualified-type-def type-id='c8b66bf0' const='yes' id='7ced6260'/>
    <pointer-type-def type-id='7ced6260' size-in-bits='64' id='f3b1ba7e'/>
    <function-decl name='attnkit_kv_append' mangled-name='attnkit_kv_append' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_kv_append'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='f3b1ba7e'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_kv_append_supported' mangled-name='attnkit_kv_append_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_kv_append_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='f3b1ba7e'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='merge.c' language='LANG_C11'>
    <class-decl name='attnkit_merge_attention_args' size-in-bits='2048' is-struct='yes' visibility='default' id='a3b96b88'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='' type-id='ac5ab598' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='' type-id='ac5ab599' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='count' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='lse' type-id='a8d8a67f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_merge_attention_args' type-id='a3b96b88' id='391aca5d'/>
    <union-decl name='__anonymous_union__2' size-in-bits='64' is-anonymous='yes' visibility='default' id='ac5ab599'>
      <data-member access='public'>
        <var-decl name='lses' type-id='e122ad5f' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='lses_storage' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </union-decl>
    <union-decl name='__anonymous_union__' size-in-bits='64' is-anonymous='yes' visibility='default' id='ac5ab598'>
      <data-member access='public'>
        <var-decl name='outs' type-id='e122ad5f' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='outs_storage' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </union-decl>
    <qualified-type-def type-id='391aca5d' const='yes' id='5457f4ad'/>
    <pointer-type-def type-id='5457f4ad' size-in-bits='64' id='4d75f085'/>
    <qualified-type-def type-id='a8d8a67f' const='yes' id='d6f034af'/>
    <pointer-type-def type-id='d6f034af' size-in-bits='64' id='e122ad5f'/>
    <function-decl name='attnkit_merge_attention' mangled-name='attnkit_merge_attention' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_merge_attention'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='4d75f085'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_merge_attention_supported' mangled-name='attnkit_merge_attention_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_merge_attention_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='4d75f085'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='rope.c' language='LANG_C11'>
    <class-decl name='attnkit_rope_args' size-in-bits='4608' is-struct='yes' visibility='default' id='9a9738a5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='cos' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='sin' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='positions' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='out' type-id='a8d8a67f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='interleaved' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4552'>
        <var-decl name='reserved' type-id='d3538ec5' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='attnkit_rope_args' type-id='9a9738a5' id='2b1052ba'/>
    <qualified-type-def type-id='2b1052ba' const='yes' id='7fcc058a'/>
    <pointer-type-def type-id='7fcc058a' size-in-bits='64' id='ce2cdae0'/>
    <function-decl name='attnkit_rope' mangled-name='attnkit_rope' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_rope'>
      <parameter type-id='b448c14c'/>
      <parameter type-id='ce2cdae0'/>
      <return type-id='a9b6e148'/>
    </function-decl>
    <function-decl name='attnkit_rope_supported' mangled-name='attnkit_rope_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='attnkit_rope_supported'>
      <parameter type-id='910bb871'/>
      <parameter type-id='ce2cdae0'/>
      <return type-id='a9b6e148'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
