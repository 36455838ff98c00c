# What `make demo` measures.
benchmark:
  shuffle: true
  steps: 200

datasets:
  - name: pusht
    path: build/demo/pusht.h5
    keys_to_cache: [action, proprio]
  - name: pusht, Blosc
    path: build/demo/pusht-blosc.h5
    keys_to_cache: [action, proprio]
