/* Puts the kernels, as nvcc built them, into the plugin. */

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        ".global kernel_image\n"
        ".hidden kernel_image\n"
        "kernel_image:\n"
        ".incbin \"kernels.fatbin\"\n"
        ".popsection\n");
