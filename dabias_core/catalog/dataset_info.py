"""The files that the benchmarks are made from: where they come from, and on what terms."""

from dataclasses import dataclass

RAW = "https://raw.githubusercontent.com"
JPDA = f"{RAW}/chamwen/JPDA/b056e5eca625fc480aa605242348809f9199d5f8/data"
UNSTATED = "Shared for research; ask its makers about other uses."


@dataclass(frozen=True)
class RemoteFile:
    path: str  # within a data folder
    url: str
    checksum: str | None  # as "algorithm:digest"; GitHub's archives of a commit have none
    megabytes: float  # for an archive without a checksum, the size before compression


@dataclass(frozen=True)
class FileCollection:
    credit: str
    terms: str
    files: tuple[RemoteFile, ...]


def format_download_size(files: tuple[RemoteFile, ...]) -> str:
    total = sum(file.megabytes for file in files)
    prefix = "" if all(file.checksum for file in files) else "up to "
    return f"{prefix}{total:,.0f} MB" if total >= 10 else f"{prefix}{total:.1f} MB"


# fmt: off
MNIST = FileCollection(
    "MNIST: LeCun, Cortes and Burges.", "CC BY-SA 3.0.",
    tuple(
        RemoteFile(
            f"mnist/{name}-ubyte.gz", f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}-ubyte.gz",
            f"md5:{digest}", megabytes,
        )
        for name, digest, megabytes in [
            ("train-images-idx3", "f68b3c2dcbeaaa9fbdd348bbdeb94873", 9.9),
            ("train-labels-idx1", "d53e105ee54ea40749a09fcbcd1e9432", 0.03),
            ("t10k-images-idx3", "9fb629c4189551a2d022fa330f9573f3", 1.6),
            ("t10k-labels-idx1", "ec29112dd5afa0611ce80d1b7f02629c", 0.005),
        ]
    ),
)
USPS = FileCollection("USPS: Hull (1994).", UNSTATED, (
    RemoteFile(
        "usps/usps.h5",
        f"{RAW}/niuers/Learning-From-Data-A-Short-Course/879a698b960e5867f7c2b11f8938fa89c3d21839/data/usps.h5",
        "sha256:734f88c541104a956d88be2c95d03b4a463ffd74ccc2ba9c80841fb98e3fcb36", 2.9,
    ),
))
MNIST_USPS_16 = FileCollection("MNIST and USPS as sampled by Long et al. (2013).", UNSTATED, (
    RemoteFile(
        "mnist-usps-16/USPS_vs_MNIST.mat", f"{JPDA}/USPS_vs_MNIST.mat",
        "sha256:1f3f217d303cc4891589024bf7b620ee3f4dee867652fd27767387e64475d979", 3.0,
    ),
))
SURF = FileCollection(
    "Office-Caltech SURF features: Saenko et al. (2010); Gong et al. (2012).", UNSTATED,
    tuple(
        RemoteFile(
            f"office-caltech-surf/{name}_SURF_L10.mat", f"{JPDA}/Office/{name}_SURF_L10.mat",
            f"sha256:{digest}", megabytes,
        )
        for name, digest, megabytes in [
            ("amazon", "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f", 0.1),
            ("caltech", "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5", 0.15),
            ("dslr", "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216", 0.02),
            ("webcam", "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700", 0.03),
        ]
    ),
)
MSRC_VOC = FileCollection(
    "MSRC and VOC features: Long et al. (2013), from Microsoft Research and PASCAL VOC images.",
    UNSTATED,
    (RemoteFile(
        "msrc-voc/MSRC_vs_VOC.mat",
        f"{RAW}/lqc3990/ObjectRecognitionAlgorithmsBasedOnTransferLearningAndGAN/a9c8cfdf498fd8cfb78348a3d7890693e69d3c88/data/MSRC_vs_VOC.mat",
        "sha256:894d241f15d1b10e847ec23e32cfa98c20bac01ad2d3b0767983923d8a7dfd81", 1.2,
    ),),
)
OFFICE = FileCollection("Office: Saenko et al. (2010). Caltech-256: Griffin et al. (2007).", UNSTATED, (
    RemoteFile(
        "office-caltech/office-caltech.zip",
        "https://github.com/ZhangJUJU/OfficeCaltechDomainAdaptation/archive/01532fd8d1c7140f4836f6877fac8f80fd0bebfa.zip",
        None, 108,
    ),
))
ETH80 = FileCollection("ETH-80: Leibe and Schiele (2003).", UNSTATED, (
    RemoteFile(
        "eth80/eth80.zip",
        "https://github.com/chenchkx/ETH-80/archive/9243466b9ca5f15765c88fdaf17c4f10c15a8574.zip",
        None, 323,
    ),
))
SVHN = FileCollection(
    "SVHN: Netzer et al. (2011).", "For non-commercial use only.",
    tuple(
        RemoteFile(
            f"svhn/{name}_32x32.mat", f"http://ufldl.stanford.edu/housenumbers/{name}_32x32.mat",
            f"md5:{digest}", megabytes,
        )
        for name, digest, megabytes in [
            ("train", "e26dedcc434d2e4c54c9b2d4a06d8373", 182),
            ("test", "eb5a983be6a315427106f1b164d9cef3", 64),
        ]
    ),
)
CIFAR = FileCollection("CIFAR-10: Krizhevsky (2009).", UNSTATED, (
    RemoteFile(
        "cifar/cifar-10-binary.tar.gz", "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        "md5:c32a1d4ab5d03f1284b67883e8d87530", 170,
    ),
))
STL = FileCollection("STL-10: Coates, Lee and Ng (2011).", UNSTATED, (
    RemoteFile(
        "stl/stl10_binary.tar.gz", "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz",
        "md5:91f7769df0f17e558f3565bffb0c7dfb", 2640,
    ),
))
# fmt: on
