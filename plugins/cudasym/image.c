/* Puts the kernels, as nvcc built them, into the plugin. */

#define IMAGE(symbol, file)                       \
    __asm__(".pushsection .rodata\n"              \
            ".balign 16\n"                        \
            ".global " #symbol "\n"               \
            ".hidden " #symbol "\n" #symbol ":\n" \
            ".incbin \"" file "\"\n"              \
            ".popsection\n")

IMAGE(kernel_image, "kernels.fatbin");
IMAGE(link_check_image, "link_check.fatbin");
IMAGE(mailboxes_image, "mailboxes.fatbin");
