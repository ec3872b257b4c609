from .guess import Gaussians as Gaussians
