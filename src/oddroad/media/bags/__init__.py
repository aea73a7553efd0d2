"""ROS 1 bags, ROS 2 bags and MCAP, without ROS.

The libraries' readers refuse a file that has lost its index, which is what a recorder that was killed leaves.
So the records are walked here, and the libraries decode what is in them.
"""
