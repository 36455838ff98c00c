# What `make demo` measures.
benchmark:
  shuffle: true
  steps: 50

datasets:
  - name: pusht
    path: build/demo/pusht.h5
    keys_to_cache: [action, proprio]
  - name: pusht, Blosc
    path: build/demo/pusht-blosc.h5
    keys_to_cache: [action, proprio]
  - name: pusht
    path: build/demo/pusht.lance
    keys_to_cache: [action, proprio]
  - name: pusht
    path: build/demo/pusht-lance-video
    keys_to_cache: [action, proprio]
  - name: pusht
    path: build/demo/pusht-video
    keys_to_cache: [action, proprio]
  - name: pusht, long GOP
    path: build/demo/pusht-long-gop
    keys_to_cache: [action, proprio]
