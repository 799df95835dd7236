"""Where the public sets are published, and what they hold."""

FASHION_URL = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"
FASHION_DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
FASHION_SHA256 = {
    "train-images-idx3-ubyte.gz": (
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
    ),
    "train-labels-idx1-ubyte.gz": (
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
    ),
    "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}

# Each collection: its name, the address that NAME.hdf5 is appended to, and each set's training
# rows, or 0 if that is not published. Their publishers give no checksums.
HDF5_COLLECTIONS = (
    (
        "ann-benchmarks",
        "https://ann-benchmarks.com/",
        {
            "deep-image-96-angular": 9_990_000,
            "fashion-mnist-784-euclidean": 60_000,
            "gist-960-euclidean": 1_000_000,
            "glove-25-angular": 1_183_514,
            "glove-50-angular": 1_183_514,
            "glove-100-angular": 1_183_514,
            "glove-200-angular": 1_183_514,
            "kosarak-jaccard": 74_962,
            "lastfm-64-dot": 292_385,
            "mnist-784-euclidean": 60_000,
            "movielens10m-jaccard": 69_363,
            "nytimes-256-angular": 290_000,
            "sift-128-euclidean": 1_000_000,
            "sift-256-hamming": 0,
            "word2bits-800-hamming": 0,
        },
    ),
    (
        "ann-benchmarks",
        "https://github.com/fabiocarrara/str-encoders/releases/download/v0.1.3/",
        {"coco-i2i-512-angular": 113_287, "coco-t2i-512-angular": 113_287},
    ),
    (
        "VIBE",
        "https://huggingface.co/datasets/vector-index-bench/vibe/resolve/main/",
        {
            "agnews-mxbai-1024-euclidean": 769_382,
            "arxiv-nomic-768-normalized": 1_344_643,
            "ccnews-nomic-768-normalized": 495_328,
            "celeba-resnet-2048-cosine": 201_599,
            "coco-nomic-768-normalized": 282_360,
            "codesearchnet-jina-768-cosine": 1_374_067,
            "cqadupstack-lemur-2048-ip": 457_149,
            "cqadupstack-muvera-5120-ip": 457_149,
            "dpr-jina-768-normalized": 20_969_760,
            "glove-200-cosine": 1_192_514,
            "gooaq-distilroberta-768-normalized": 1_475_024,
            "hotpotqa-harrier-640-normalized": 5_233_329,
            "imagenet-align-640-normalized": 1_281_167,
            "imagenet-clip-512-normalized": 1_281_167,
            "inaturalist-resnet-2048-cosine": 499_000,
            "laion-clip-512-normalized": 1_000_448,
            "landmark-dino-768-cosine": 760_757,
            "landmark-nomic-768-normalized": 760_757,
            "llama-128-ip": 256_921,
            "msmarco-qwen-1024-normalized": 8_840_823,
            "simplewiki-openai-3072-normalized": 260_372,
            "yahoo-minilm-384-normalized": 677_305,
            "yandex-200-cosine": 1_000_000,
            "yi-128-ip": 187_843,
        },
    ),
)
