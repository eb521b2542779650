a download that only PyG reads
