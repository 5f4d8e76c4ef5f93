from torch.distributions import Categorical

from dabias_core.methods.batch_norm import BatchNormNet
from dabias_core.methods.training import Objective, joint, minibatches


class Entropy(BatchNormNet):
    def epoch(self, data, source, steps):
        def doubt(x):
            entropy = Categorical(logits=self(x).float()).entropy().mean()
            return {"entropy": self.p.entropy_weight * entropy}

        target = Objective(doubt, minibatches(self.p.batch_size, data.target))
        return [joint(source, target)] * steps
