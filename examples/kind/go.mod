module example.com/noisyor

go 1.26.0
