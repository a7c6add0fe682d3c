#pragma once

/*
 * libbpf searches all of the kernel's hundred thousand types once for each of ours, which is a
 * third of a short run. This returns a file with only those that relocations can need, for
 * `btf_custom_path`; or -1, with the cause in errno.
 */
struct btf;
int relocation_btf_open(const struct btf *ours);
