import torch

from dabias_core import api

run = api.run("digits", ["mnist", "printed"], "optdigits", "sca", settings={"components": 30})
print(run.id, run.result.target_accuracy)

picture = api.embed(run, "tsne", points=500)
print(picture.points.head(), picture.trustworthiness)

digits = api.load("digits")
images = digits.inputs(run.request.task, digits.examples("optdigits", 10))
features = api.model(run).encoder(torch.from_numpy(images))
